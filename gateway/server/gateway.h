#pragma once

#include <memory>

#include "config/load.h"
#include "gateway/runtime/config_snapshot.h"

namespace warmgate::net {
class EventLoop;
}

namespace warmgate::gateway {

// The whole server: its ports, workers, health checks and journal.
class Gateway {
public:
  // Binds both ports and opens the journal. `load` is for reloads.
  static Result<std::unique_ptr<Gateway>> open(std::shared_ptr<const ConfigSnapshot> snapshot,
                                               config::Loader load);
  // Closes the journal.
  virtual ~Gateway() = default;

  // With the ports that the system chose, if asked for port 0.
  virtual config::HostPort address() const = 0;
  virtual config::HostPort adminAddress() const = 0;
  // The control loop, which runs on the thread that calls `run`.
  virtual net::EventLoop& controlLoop() = 0;

  // Serves until it has stopped. It starts a thread for each worker.
  virtual void run() = 0;
  // Blocks another thread until every endpoint has had a health check.
  virtual void waitUntilStarted() const = 0;
  // From any thread. The first call lets running calls finish, for up to `drain`; a second cuts
  // them off.
  virtual void stop() = 0;
  // From any thread. The outcome goes to the log.
  virtual void reload() = 0;
};

} // namespace warmgate::gateway
