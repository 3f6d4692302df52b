#include "gateway/net/listener.h"

#include <cerrno>

#include <event2/event.h>
#include <fmt/core.h>

#include "gateway/net/socket.h"

namespace warmgate::net {
namespace {

constexpr int kAcceptsPerTurn = 64;
constexpr Duration kExhaustedPause = std::chrono::milliseconds(50);

} // namespace

Result<std::unique_ptr<Listener>> Listener::open(EventLoop& loop, const config::HostPort& address,
                                                 OnAccept on_accept) {
  return bind(address).map([&](Fd socket) {
    return std::make_unique<Listener>(loop, std::move(socket), std::move(on_accept));
  });
}

Result<Fd> Listener::bind(const config::HostPort& address) {
  const auto resolved = resolve(address);
  if (!resolved) {
    return fail(resolved.error());
  }
  auto socket = listenOn(resolved->front());
  if (!socket) {
    return fail(
        fmt::format("cannot listen on {}: {}", address.text(), describeError(socket.error())));
  }
  return std::move(*socket);
}

Listener::Listener(EventLoop& loop, Fd socket, OnAccept on_accept)
    : socket_(std::move(socket)), on_accept_(std::move(on_accept)),
      readable_(loop, [this](short) { acceptWaiting(); }),
      retry_(loop, [this](short) { readable_.watch(socket_.get(), EV_READ); }) {
  readable_.watch(socket_.get(), EV_READ);
}

config::HostPort Listener::address() const {
  return localAddress(socket_);
}

void Listener::acceptAll() {
  for (int taken = 0; taken < SOMAXCONN && acceptWaiting(); taken += kAcceptsPerTurn) {
  }
}

bool Listener::acceptWaiting() {
  for (int i = 0; i < kAcceptsPerTurn; ++i) {
    auto accepted = acceptFrom(socket_);
    if (accepted) {
      on_accept_(std::move(*accepted));
      continue;
    }
    if (isExhaustion(accepted.error())) {
      // The socket stays readable, so watching it would spin.
      readable_.cancel();
      retry_.runAfter(kExhaustedPause);
    }
    return false;
  }
  return true;
}

} // namespace warmgate::net
