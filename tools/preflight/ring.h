#pragma once

#include <list>

#include "tools/preflight/endpoint_under_test.h"

namespace warmgate::preflight {

// Sends a new prompt along each path that the roles permit between these endpoints, which are by
// their positions in the config. Each result goes to the path's prefill endpoint.
void checkRing(std::list<EndpointUnderTest>& all_tested, const config::Config& config,
               const trial::Progress& progress);

} // namespace warmgate::preflight
