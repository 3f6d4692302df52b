#pragma once

#include "config/address.h"

namespace warmgate::net {

// What a client asks of the server that it connects to.
struct TlsServer {
  config::HostPort address;
  bool http1_only = false;
};

} // namespace warmgate::net
