#pragma once

#include "router/endpoint/endpoints.h"

// Notes what each part of a call's prompt would be missed for. The index forgets that as soon as
// the call is placed.
namespace warmgate::router {

// Before the call's own use is recorded. The endpoint is believed to hold `held` bytes of it.
void traceProvenance(Call& call, const PrefixIndex::Path& path, size_t held,
                     const Endpoint& endpoint, const Endpoints& all);
// Adds what is known only once it is sent.
void completeProvenance(Call& call, const Endpoint& endpoint, const ModelRules& rules);

} // namespace warmgate::router
