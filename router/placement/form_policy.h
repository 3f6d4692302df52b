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
// The form that the call needs there, if that is a fallback and the form has not been made.
std::optional<Form> missingFallbackForm(const Endpoint& endpoint, const Call& call);
// Whether a 404 from this endpoint would teach something about its APIs.
bool mayLackApi(const Endpoint& endpoint, const Call& call);

} // namespace warmgate::router
