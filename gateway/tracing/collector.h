#pragma once

#include "config/config.h"
#include "gateway/http/client/origin.h"

namespace warmgate::gateway {

// The server that takes spans, and the way there.
struct Collector {
  config::Tracing settings;
  http::Origin origin;
};

} // namespace warmgate::gateway
