#pragma once

#include <memory>

#include "config/address.h"
#include "config/base/result.h"
#include "tools/sim/engine/counters.h"
#include "tools/sim/options.h"

namespace warmgate::sim {

// A simulated engine, serving HTTP on a thread of its own until it is destroyed.
class Simulator {
public:
  static Result<std::unique_ptr<Simulator>> start(Options options);
  Simulator(const Simulator&) = delete;
  Simulator& operator=(const Simulator&) = delete;
  ~Simulator();

  // With the port that the system chose, if asked for port 0.
  config::HostPort address() const;
  std::optional<config::HostPort> eventsAddress() const;
  std::optional<config::HostPort> replayAddress() const;
  // The first rank's, from any thread. It includes the work behind every token that a client has
  // received.
  Counters counters() const;

private:
  struct Parts;

  explicit Simulator(std::unique_ptr<Parts> parts);

  std::unique_ptr<Parts> parts_;
};

} // namespace warmgate::sim
