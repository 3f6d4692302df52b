#pragma once

#include <deque>
#include <map>
#include <memory>
#include <vector>

#include "router/router.h"
#include "tests/router/requests.h"

namespace warmgate::router {

// Several routers, and the log of events between them. The test says when each reads it.
class Mesh {
public:
  struct Seen {
    size_t gateway = 0;
    Decision decision;
    std::vector<Hold> holds;
    bool answered = false;
  };
  struct Prewarm {
    size_t gateway;
    EndpointId endpoint;
    WarmerId id;
  };

  Mesh(const config::Config& config, size_t gateways, const HealthReport& seen = {})
      : config_(config), route_(unowned(config_.routes[0])),
        hosted_(config::profileOf(seen.engine).isHosted()), read_(gateways) {
    for (size_t at = 0; at < gateways; ++at) {
      Router& router = *routers_.emplace_back(std::make_unique<Router>());
      configureByPosition(router, config_);
      router.advanceTo(now_);
      for (EndpointId endpoint = 0; endpoint < config.endpoints.size(); ++endpoint) {
        router.observe(endpoint, seen);
      }
      router.setSharing(Sharing::Leases);
    }
    pass(std::chrono::seconds(1));
  }

  Router& router(size_t gateway) { return *routers_[gateway]; }
  size_t size() const { return routers_.size(); }
  const Seen& operator[](CallId id) const { return calls.at(id); }
  bool isSent(CallId id) const { return calls.at(id).decision.action == Decision::Action::Send; }

  void pass(Duration time) {
    now_ += time;
    for (size_t gateway = 0; gateway < size(); ++gateway) {
      router(gateway).advanceTo(now_);
      deliver(gateway);
    }
  }

  CallId arrive(size_t gateway, const std::string& body, Api api = Api::Chat) {
    const CallId id = ++last_call_;
    calls[id].gateway = gateway;
    note(id,
         router(gateway).arrive(
             {.id = id, .route = route_, .request = tryRead(body, api, {}, {}, hosted_).value()}));
    deliver(gateway);
    return id;
  }

  void answer(CallId id) {
    Seen& call = calls.at(id);
    call.answered = true;
    note(id, router(call.gateway).answered(id, call.decision.generation));
    deliver(call.gateway);
  }

  void finish(CallId id, const Outcome& outcome = {}) {
    const size_t gateway = calls.at(id).gateway;
    router(gateway).finish(id, outcome);
    calls.erase(id);
    deliver(gateway);
  }

  void endPrewarm(journal::Ending ended = journal::Ending::Answered) {
    const Prewarm prewarm = prewarms.front();
    prewarms.pop_front();
    router(prewarm.gateway).endPrewarm(prewarm.endpoint, prewarm.id, {ended});
    deliver(prewarm.gateway);
  }

  // One entry. False if it has read them all.
  bool read(size_t gateway, bool as_history = false) {
    if (read_[gateway] == log_.size()) {
      return false;
    }
    const auto& [peer, events] = log_[read_[gateway]++];
    router(gateway).hear({peer, "run" + std::to_string(peer), peer == gateway, as_history}, events);
    deliver(gateway);
    return true;
  }

  void sync() {
    for (bool any = true; std::exchange(any, false);) {
      for (size_t gateway = 0; gateway < size(); ++gateway) {
        any = read(gateway) || any;
      }
    }
  }

  void deliver(size_t gateway) {
    for (const Effect& next : router(gateway).takeEffects()) {
      const auto* wake = std::get_if<effect::WakeCall>(&next);
      const auto* start = std::get_if<effect::StartPrewarm>(&next);
      if (wake != nullptr && calls.contains(wake->call)) {
        note(wake->call, router(gateway).decision(wake->call));
      } else if (std::holds_alternative<effect::TakePeerEvents>(next)) {
        log_.emplace_back(gateway, router(gateway).takePeerEvents());
      } else if (start != nullptr && router(gateway).beginPrewarm(start->endpoint, start->warmer)) {
        prewarms.push_back({gateway, start->endpoint, start->warmer});
      }
    }
  }

  std::map<CallId, Seen> calls; // Those that have not ended.
  std::deque<Prewarm> prewarms; // The same.

private:
  void note(CallId id, const Decision& decision) {
    Seen& seen = calls.at(id);
    seen.decision = decision;
    seen.holds.insert(seen.holds.end(), decision.holds.begin(), decision.holds.end());
  }

  config::Config config_;
  std::shared_ptr<const config::Route> route_;
  bool hosted_;
  std::vector<std::unique_ptr<Router>> routers_;
  std::deque<std::pair<size_t, std::vector<PeerEvent>>> log_;
  std::vector<size_t> read_;
  MonoTime now_{std::chrono::hours(1)};
  CallId last_call_ = 0;
};

} // namespace warmgate::router
