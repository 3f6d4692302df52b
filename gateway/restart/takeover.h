#pragma once

#include <optional>
#include <string>

#include "gateway/cluster/orders.h"
#include "gateway/net/local_channel.h"
#include "gateway/runtime/services.h"

namespace warmgate::gateway {

// The new process's side of a hot restart. The old one serves until `complete`.
class Takeover {
public:
  // From the gateway that has the config's journal.
  static Result<Takeover> begin(const config::Config& config);

  // Takes the journal, and learns where prompts went and what is drained. The old
  // process then stops accepting.
  Result<void> complete(Services& services, Orders& orders);

  // The first two are empty if the config now names another address.
  net::Fd applications;
  net::Fd admin;
  net::Fd restarts;
  std::string seed;

private:
  explicit Takeover(net::LocalChannel channel) : channel_(std::move(channel)) {}

  net::LocalChannel channel_;
  uint64_t old_pid_ = 0;
};

} // namespace warmgate::gateway
