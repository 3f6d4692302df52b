#pragma once

#include <list>

#include "tools/preflight/endpoint_under_test.h"

namespace warmgate::preflight {

// The checks that send calls for `tested.model`: the model, a streamed token, cached tokens and a
// pre-warm.
void checkModel(EndpointUnderTest& tested, const config::Route& route,
                const trial::Progress& progress);

// Hands a new prompt off from each prefill endpoint to each decoder on the same route. The results
// are recorded at the prefill endpoint.
void checkRing(std::list<EndpointUnderTest>& all_tested, const config::Config& config,
               const trial::Progress& progress);

} // namespace warmgate::preflight
