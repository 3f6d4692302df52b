#pragma once

#include <deque>
#include <functional>
#include <memory>

#include "gateway/http/server/server.h"
#include "gateway/net/listener.h"
#include "gateway/runtime/worker.h"

namespace warmgate::gateway {

// The two ports. It lives on the control loop, but has the front loop accept the applications'
// connections and deal them to the workers, so that none waits for an operator's request.
class Ports {
public:
  struct Sockets {
    net::Fd applications;
    net::Fd admin;
  };

  // Binds each port for which `inherited` has no socket.
  static Result<Sockets> bind(const config::Config& config, Sockets inherited);

  Ports(net::EventLoop& loop, net::EventLoop& front, Services& services,
        std::deque<Worker>& workers, http::Server& admin, Sockets sockets);

  const net::Fd& applications() const { return applications_->socket(); }
  const net::Fd& admin() const { return admin_->socket(); }

  // Closes the applications' port without resetting any connection, and then runs `on_closed`.
  void closeGently(std::function<void()> on_closed);
  // For ports that another process now listens on.
  void leave();

private:
  void closeApplications();
  void dealToWorker(net::Fd socket);
  void adoptAdmin(net::Fd socket);

  net::EventLoop& front_;
  Services& services_;
  std::deque<Worker>& workers_;
  http::Server& admin_server_;
  ConnectionLimiter admin_connections_;
  std::unique_ptr<net::Listener> applications_;
  std::unique_ptr<net::Listener> admin_;
  std::function<void()> on_closed_;
  net::Event handshakes_ended_;
  size_t accepted_ = 0; // For the front loop alone.
};

} // namespace warmgate::gateway
