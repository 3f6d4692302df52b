#pragma once

#include <algorithm>
#include <map>
#include <vector>

#include <gtest/gtest.h>

#include "router/router.h"
#include "tests/router/requests.h"

namespace warmgate::router {

// Plays the gateway's part step by step. A call learns its decisions only as the gateway's would,
// from an event's result or when it is woken, so a lost wake-up fails the test.
class Scenario : public testing::Test {
protected:
  struct Seen {
    Decision decision;
    std::vector<Hold> holds;
  };

  Scenario() {
    config_.endpoints.resize(1);
    config_.routes.push_back({.model = "m", .endpoints = {0}});
  }

  config::Route& route() { return config_.routes[0]; }

  void addEndpoints(size_t in_all) {
    config_.endpoints.resize(in_all);
    route().endpoints.clear();
    for (EndpointId endpoint = 0; endpoint < in_all; ++endpoint) {
      config_.endpoints[endpoint].name = "engine-" + std::to_string(endpoint);
      route().endpoints.push_back(endpoint);
    }
  }

  void start(const HealthReport& seen = {}) {
    router_ = std::make_unique<Router>();
    const auto config = unowned(config_);
    router_->configure(config, membersByPosition(config_));
    given_config_ = config;
    pass(std::chrono::hours(1));
    for (EndpointId endpoint = 0; endpoint < config_.endpoints.size(); ++endpoint) {
      observe(endpoint, seen);
    }
  }

  void pass(Duration time) {
    router_->advanceTo(now_ += time);
    deliver();
  }

  void observe(EndpointId endpoint, const HealthReport& seen) {
    router_->observe(endpoint, seen);
    deliver();
  }

  CallId arrive(const std::string& body, PrefixHint hint = {}) {
    const CallId id = ++last_call_;
    const RequestPtr request =
        tryRead(body, api_, hint, {}, config_.endpoints[0].profile().isHosted()).value();
    note(id, router_->arrive({.id = id,
                              .route = {given_config_.lock(), &route()},
                              .request = request,
                              .qos = qos_,
                              .session = session_}));
    if (const size_t length = decision(id).keep) {
      router_->keep(route().model, lastBlockOf(*request, length), request, length);
    }
    deliver();
    return id;
  }

  // One more call that shares `kShared` bytes of system text with those of the same letter.
  CallId sharer(const std::string& settings = "", char letter = 's') {
    const char question = static_cast<char>('a' + last_call_ % 26);
    return arrive(ask(std::string(kShared, letter), std::string(1, question), settings));
  }

  void answer(CallId id) {
    note(id, router_->answered(id, decision(id).generation));
    deliver();
  }

  void finish(CallId id, const Outcome& outcome = {}) {
    note(id, router_->finish(id, outcome));
    deliver();
  }

  // Whether the call goes on. If not, it has ended.
  bool failAttempt(CallId id, const Outcome& outcome) {
    const uint32_t generation = decision(id).generation;
    note(id, router_->retry(id, generation, outcome.error.value()));
    deliver();
    const bool goes_on = decision(id).generation != generation;
    if (!goes_on) {
      finish(id, outcome);
    }
    return goes_on;
  }

  // The effects of this kind since the last look.
  template <typename Wanted>
  std::vector<Wanted> take() {
    std::vector<Wanted> taken;
    std::erase_if(effects_, [&taken](const Effect& next) {
      return std::holds_alternative<Wanted>(next) &&
             (taken.push_back(std::get<Wanted>(next)), true);
    });
    return taken;
  }

  template <typename Wanted>
  bool has() const {
    return std::ranges::any_of(
        effects_, [](const Effect& next) { return std::holds_alternative<Wanted>(next); });
  }

  // Begins the one pre-warm that has been ordered.
  PrewarmOrder beginPrewarm() {
    const auto ordered = take<effect::StartPrewarm>();
    EXPECT_EQ(ordered.size(), 1U);
    prewarm_ = ordered.at(0).warmer;
    return router_->beginPrewarm(prewarm_endpoint_, prewarm_).value();
  }

  bool endPrewarm(journal::Ending ended = journal::Ending::Answered, const Reply& reply = {}) {
    const bool sender_has_cost =
        router_->endPrewarm(prewarm_endpoint_, prewarm_, {ended, reply.cost, reply});
    deliver();
    return sender_has_cost;
  }

  const Decision& decision(CallId id) const { return seen_.at(id).decision; }
  const std::vector<Hold>& holds(CallId id) const { return seen_.at(id).holds; }
  bool isSent(CallId id) const { return decision(id).action == Decision::Action::Send; }
  bool waits(CallId id) const { return decision(id).action == Decision::Action::Wait; }
  EndpointId placeOf(CallId id) const { return decision(id).endpoint.value(); }
  size_t waiting(journal::Code reason) const {
    return router_->load().waiting_by_reason[static_cast<size_t>(reason)];
  }

  void deliver() {
    for (const Effect& next : router_->takeEffects()) {
      if (const auto* wake = std::get_if<effect::WakeCall>(&next)) {
        note(wake->call, router_->decision(wake->call));
      } else if (const auto* advise = std::get_if<effect::Advise>(&next)) {
        advice_ += advise->advice;
      } else if (const auto* start = std::get_if<effect::StartPrewarm>(&next)) {
        prewarm_endpoint_ = start->endpoint;
      }
      effects_.push_back(next);
    }
  }

  static constexpr size_t kShared = 8000;

  Api api_ = Api::Chat;
  config::Config config_;
  std::weak_ptr<const config::Config> given_config_; // Calls keep it, and so their pool, alive.
  std::unique_ptr<Router> router_;
  std::string advice_;
  QosClass qos_;                    // Of the calls to come.
  std::optional<Hash> session_;     // The same.
  EndpointId prewarm_endpoint_ = 0; // Of the last that was ordered.

private:
  void note(CallId id, const Decision& decision) {
    Seen& seen = seen_[id];
    seen.decision = decision;
    seen.holds.insert(seen.holds.end(), decision.holds.begin(), decision.holds.end());
  }

  MonoTime now_;
  CallId last_call_ = 0;
  WarmerId prewarm_ = 0;
  std::map<CallId, Seen> seen_;
  std::vector<Effect> effects_;
};

} // namespace warmgate::router
