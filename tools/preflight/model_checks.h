#pragma once

#include "tools/preflight/endpoint_under_test.h"

namespace warmgate::preflight {

// The checks that send calls for `tested.model`: the model, a streamed token, cached tokens and a
// pre-warm.
void checkModel(EndpointUnderTest& tested, const config::Route& route,
                const trial::Progress& progress);

} // namespace warmgate::preflight
