#pragma once

#include "router/endpoint/endpoints.h"

// Whether a call reaches an endpoint as it came, translated, or not at all.
namespace warmgate::router {

// Sets `forms.for_members`. A pool's members all get one form, since placement compares their
// caches by one prompt.
void chooseFormForMembers(Call& call, const Endpoints& endpoints);
// Absent if it goes as it came, or cannot go.
std::optional<Form> formAt(const Endpoint& endpoint, const Call& call);
bool servesInSomeForm(const Endpoint& endpoint, const Call& call);
// A form that one of its fallbacks needs, and that has not been asked for.
std::optional<Form> missingFallbackForm(const Call& call, const Endpoints& endpoints);
// Whether a 404 from this endpoint would teach something about its APIs.
bool mayLackApi(const Endpoint& endpoint, const Call& call);

} // namespace warmgate::router
