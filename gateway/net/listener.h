#pragma once

#include <functional>
#include <memory>

#include "config/address.h"
#include "gateway/net/event_loop.h"
#include "gateway/net/fd.h"

namespace warmgate::net {

// Accepts connections on one address.
class Listener {
public:
  using OnAccept = std::function<void(Fd)>;

  static Result<std::unique_ptr<Listener>> open(EventLoop& loop, const config::HostPort& address,
                                                OnAccept on_accept);
  static Result<Fd> bind(const config::HostPort& address);
  Listener(EventLoop& loop, Fd socket, OnAccept on_accept);

  // With the port that the system chose, if asked for port 0.
  config::HostPort address() const;
  const Fd& socket() const { return socket_; }
  // Closing the socket would reset the connections that the kernel has ready, so this takes them.
  void acceptAll();

private:
  // False once there is none left.
  bool acceptWaiting();

  Fd socket_;
  OnAccept on_accept_;
  Event readable_;
  Event retry_;
};

} // namespace warmgate::net
