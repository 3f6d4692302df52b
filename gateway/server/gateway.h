#pragma once

#include <memory>
#include <string>

#include "config/load.h"
#include "gateway/runtime/config_snapshot.h"

namespace warmgate::net {
class EventLoop;
}

namespace warmgate::gateway {

// The whole server: its ports, workers, probes and journal.
class Gateway {
public:
  // Binds both ports and opens the journal. `load` is for reloads.
  static Result<std::unique_ptr<Gateway>> open(std::shared_ptr<const ConfigSnapshot> snapshot,
                                               config::Loader load);
  Gateway(const Gateway&) = delete;
  Gateway& operator=(const Gateway&) = delete;
  // Closes the journal.
  ~Gateway();

  // With the ports that the system chose, if asked for port 0.
  config::HostPort address() const;
  config::HostPort adminAddress() const;
  // The loop that `run` turns.
  net::EventLoop& controlLoop();

  // Serves until it has stopped. It starts a thread for each worker.
  void run();
  // Blocks another thread until every endpoint has been probed.
  void waitUntilStarted() const;
  // From any thread. The first call lets running calls finish, for up to `drain`; a second cuts
  // them off.
  void stop();
  // From any thread. The outcome goes to the log.
  void reload();

private:
  class Impl;
  explicit Gateway(std::unique_ptr<Impl> impl);

  std::unique_ptr<Impl> impl_;
};

} // namespace warmgate::gateway
