#pragma once

#include <deque>
#include <map>
#include <memory>
#include <vector>

#include "router/router.h"
#include "tests/router/requests.h"

namespace warmgate::router {

// Several routers, and the log of notices between them. The test says when each reads it.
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
      : route_(std::make_shared<config::Route>(config.routes[0])),
        hosted_(config::isHosted(seen.engine)), read_(gateways) {
    for (size_t at = 0; at < gateways; ++at) {
      Router& router = *routers_.emplace_back(std::make_unique<Router>(config));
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
    const auto& [speaker, notices] = log_[read_[gateway]++];
    router(gateway).hear({speaker, "run" + std::to_string(speaker), speaker == gateway, as_history},
                         notices);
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
    for (const Effect& effect : router(gateway).takeEffects()) {
      if (effect.kind == Effect::Kind::WakeCall && calls.contains(effect.id)) {
        note(effect.id, router(gateway).decision(effect.id));
      } else if (effect.kind == Effect::Kind::Announce) {
        log_.emplace_back(gateway, router(gateway).takePeerEvents());
      } else if (effect.kind == Effect::Kind::StartPrewarm &&
                 router(gateway).beginPrewarm(effect.endpoint, effect.id)) {
        prewarms.push_back({gateway, effect.endpoint, effect.id});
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

  std::shared_ptr<const config::Route> route_;
  bool hosted_;
  std::vector<std::unique_ptr<Router>> routers_;
  std::deque<std::pair<size_t, std::vector<PeerEvent>>> log_;
  std::vector<size_t> read_;
  MonoTime now_{std::chrono::hours(1)};
  CallId last_call_ = 0;
};

} // namespace warmgate::router
