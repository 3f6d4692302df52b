#pragma once

#include <map>

#include "tools/preflight/endpoint_under_test.h"

namespace warmgate::preflight {

// Sends a new prompt along each path that the roles permit between these endpoints, which are by
// their positions in the config. Each result goes to the path's prefill endpoint.
void checkRing(std::map<size_t, EndpointUnderTest>& all_tested, const config::Config& config,
               const trial::Progress& progress);

} // namespace warmgate::preflight
