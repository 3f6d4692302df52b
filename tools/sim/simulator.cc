#include "tools/sim/simulator.h"

#include <thread>

#include "gateway/http/server/server.h"
#include "gateway/net/listener.h"
#include "tools/sim/engine/event_publisher.h"
#include "tools/sim/server/handler.h"

namespace warmgate::sim {

struct Simulator::Parts {
  explicit Parts(Options options)
      : service(loop, std::move(options)),
        server(loop, [this](http::ServerStream& stream, MonoTime /*first_byte*/) {
          return std::make_unique<Handler>(service, stream);
        }) {}

  net::EventLoop loop{net::EventLoop::Timers::Precise};
  std::optional<EventPublisher> publisher;
  Service service;
  http::Server server;
  std::unique_ptr<net::Listener> listener;
  std::thread thread;
};

Result<std::unique_ptr<Simulator>> Simulator::start(Options options) {
  if (const auto valid = validate(options); !valid) {
    return fail(valid.error());
  }
  auto parts = std::make_unique<Parts>(std::move(options));
  http::Admission terms;
  if (parts->service.options.engine != EngineKind::Generic) {
    terms.limits.idle = std::chrono::seconds(5);
  }
  auto listener = net::Listener::open(
      parts->loop, parts->service.options.listen,
      [&server = parts->server, terms](net::Fd socket) { server.adopt(std::move(socket), terms); });
  if (!listener) {
    return fail(listener.error());
  }
  parts->listener = std::move(*listener);
  parts->service.address = parts->listener->address();
  if (parts->service.options.kv_events) {
    EventPublisher& publisher = parts->publisher.emplace(parts->loop, parts->service.options);
    if (const auto bound = publisher.bind(); !bound) {
      return fail(bound.error());
    }
    parts->service.events_address = publisher.address;
    parts->service.replay_address = publisher.replay_address;
    parts->service.ranks.front().on_cache_events = [&publisher](const auto& events) {
      publisher.publish(events);
    };
  }
  return std::unique_ptr<Simulator>(new Simulator(std::move(parts)));
}

Simulator::Simulator(std::unique_ptr<Parts> parts) : parts_(std::move(parts)) {
  parts_->thread = std::thread([&loop = parts_->loop] { loop.run(); });
}

Simulator::~Simulator() {
  parts_->loop.stop();
  parts_->thread.join();
}

config::HostPort Simulator::address() const {
  return parts_->listener->address();
}

std::optional<config::HostPort> Simulator::eventsAddress() const {
  return parts_->publisher ? parts_->publisher->address : std::nullopt;
}

std::optional<config::HostPort> Simulator::replayAddress() const {
  return parts_->publisher ? parts_->publisher->replay_address : std::nullopt;
}

Counters Simulator::counters() const {
  return parts_->service.ranks.front().counters();
}

} // namespace warmgate::sim
