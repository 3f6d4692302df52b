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
  struct Options {
    config::Loader load; // For reloads.
    // What starts the process that takes over at a hot restart. If it is empty, there is none.
    std::vector<std::string> restart_command;
    bool takes_over = false; // From the gateway that has the same journal.
  };

  // Binds both ports and opens the journal.
  static Result<std::unique_ptr<Gateway>> open(std::shared_ptr<const ConfigSnapshot> snapshot,
                                               Options options);
  // Closes the journal.
  virtual ~Gateway() = default;

  // With the ports that the system chose, if asked for port 0.
  virtual config::HostPort address() const = 0;
  virtual config::HostPort adminAddress() const = 0;
  // The control loop, which runs on the thread that calls `run`.
  virtual net::EventLoop& controlLoop() = 0;

  // Serves until it has stopped. It starts a thread for each worker. It fails if it could not take
  // over.
  virtual Result<void> run() = 0;
  // Blocks another thread until every endpoint has had a health check.
  virtual void waitUntilStarted() const = 0;
  // From any thread. The first call lets running calls finish, for up to `drain`; a second cuts
  // them off.
  virtual void stop() = 0;
  // From any thread. The outcome goes to the log.
  virtual void reload() = 0;
};

} // namespace warmgate::gateway
