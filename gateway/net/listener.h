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
  Listener(EventLoop& loop, Fd socket, OnAccept on_accept);

  // With the port that the system chose, if asked for port 0.
  config::HostPort address() const;

private:
  void acceptWaiting();

  Fd socket_;
  OnAccept on_accept_;
  Event readable_;
  Event retry_;
};

} // namespace warmgate::net
