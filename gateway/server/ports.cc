#include "gateway/server/ports.h"

#include "gateway/net/socket.h"

namespace warmgate::gateway {

Result<Ports::Sockets> Ports::bind(const config::Config& config, Sockets inherited) {
  for (const auto& [socket, address] : {std::pair(&inherited.applications, &config.listen),
                                        {&inherited.admin, &config.admin_listen}}) {
    auto bound = *socket ? std::move(*socket) : net::Listener::bind(*address);
    if (!bound) {
      return fail(bound.error());
    }
    *socket = std::move(*bound);
  }
  return inherited;
}

Ports::Ports(net::EventLoop& loop, net::EventLoop& front, Services& services,
             std::deque<Worker>& workers, http::Server& admin, Sockets sockets)
    : front_(front), services_(services), workers_(workers), admin_server_(admin),
      admin_(std::make_unique<net::Listener>(loop, std::move(sockets.admin),
                                             std::bind_front(&Ports::adoptAdmin, this))),
      handshakes_ended_(loop, [this](short) {
        closeApplications();
        on_closed_();
      }) {
  front_.call([&] {
    applications_ = std::make_unique<net::Listener>(front_, std::move(sockets.applications),
                                                    std::bind_front(&Ports::dealToWorker, this));
  });
}

void Ports::closeApplications() {
  front_.call([this] { std::exchange(applications_, nullptr)->acceptAll(); });
}

// A load balancer tries another gateway after a refusal, but not after a reset.
void Ports::closeGently(std::function<void()> on_closed) {
  constexpr Duration kHandshake = std::chrono::milliseconds(20);
  on_closed_ = std::move(on_closed);
  net::ignoreHandshakes(applications());
  handshakes_ended_.runAfter(kHandshake);
}

void Ports::leave() {
  // The new process may have been given another address.
  closeApplications();
  admin_.reset();
}

// Round robin, since the kernel's own choice can pile a few long-lived connections on one worker.
void Ports::dealToWorker(net::Fd socket) {
  const std::shared_ptr<const ConfigSnapshot> snapshot = services_.config.current();
  const config::Limits& limits = snapshot->config.limits;
  auto admission = services_.connections.admit(ConnectionLimiter::forApplications(limits), limits);
  if (!admission) {
    return;
  }
  admission->tls = snapshot->tls;
  Worker& worker = workers_[accepted_++ % workers_.size()];
  worker.loop().post([&worker, terms = std::move(*admission),
                      shared = std::make_shared<net::Fd>(std::move(socket))]() mutable {
    worker.server().adopt(std::move(*shared), std::move(terms));
  });
}

void Ports::adoptAdmin(net::Fd socket) {
  const std::shared_ptr<const ConfigSnapshot> snapshot = services_.config.current();
  if (auto admission =
          admin_connections_.admit(ConnectionLimiter::forAdmin(), snapshot->config.limits)) {
    admission->tls = snapshot->admin_tls;
    admission->peer = net::peerAddress(socket).host;
    admin_server_.adopt(std::move(socket), std::move(*admission));
  }
}

} // namespace warmgate::gateway
