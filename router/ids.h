#pragma once

#include <cstddef>
#include <cstdint>

namespace warmgate::router {

using CallId = uint64_t; // Rises in the order of arrival.
using WarmerId = uint64_t;
using EndpointId = size_t; // Outlasts reloads, and is reused once the router has dropped it.
using WorkerId = size_t;

} // namespace warmgate::router
