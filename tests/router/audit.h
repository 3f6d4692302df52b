#pragma once

#include <algorithm>
#include <map>
#include <numeric>
#include <set>
#include <stdexcept>

#include "config/base/overloaded.h"
#include "router/router.h"
#include "tests/router/requests.h"

namespace warmgate::router {

inline void require(bool holds, const char* promise) {
  if (!holds) {
    throw std::logic_error(promise);
  }
}

// Keeps its own books on a router, from what the router says, and throws when a promise is broken.
class Audit {
public:
  // `hosts` has the settings of each endpoint, by its id.
  Audit(const std::vector<config::Endpoint>& hosts, Router& router)
      : hosts_(hosts), router_(router), engines_(hosts.size()) {}

  void onEngineReplaced(EndpointId endpoint, const HealthReport& seen) {
    engines_[endpoint] = {seen, engines_[endpoint].epoch + 1};
  }

  void onArrival(CallId id, const config::Route& route, RequestPtr request, MonoTime now) {
    calls_[id] = {.route = &route, .request = std::move(request), .waiting_since = now};
  }

  // The client has seen something of this attempt.
  void onShown(CallId id, bool output) {
    calls_.at(id).shown = true;
    if (output) {
      calls_.at(id).request.reset();
    }
  }

  void onPrefilled(CallId id, uint32_t attempt) { calls_.at(id).prefilled = attempt; }

  // Comes before `onDecision` for the same decision.
  void onRetryOffered(CallId id, uint32_t attempt, bool at_decoder, const Decision& decision) {
    Call& call = calls_.at(id);
    if (call.decision.generation != attempt || decision.generation == attempt) {
      return;
    }
    call.failed_at.insert((at_decoder ? call.decision.decoder : call.decision.endpoint).value());
    call.decision.withdrawable = true;
    require(call.route->retries > 0 &&
                call.failed_at.size() <= call.route->retries + call.route->fallback.size(),
            "`retries` holds");
  }

  void onDecision(CallId id, const Decision& decision, MonoTime now) {
    Call& call = calls_.at(id);
    const bool same_attempt = decision.generation == call.decision.generation;
    require(same_attempt || !call.shown, "an attempt that the client has seen is not withdrawn");
    require(same_attempt || call.decision.action != Decision::Action::Send ||
                call.decision.withdrawable,
            "only a withdrawable attempt is withdrawn");
    require(decision.generation <= 3 + 2 * call.failed_at.size(),
            "a call is withdrawn at most once");
    require(!decision.endpoint || !call.failed_at.contains(*decision.endpoint),
            "a call does not go back to where it failed");
    require(call.decision.action != Decision::Action::Refuse ||
                decision.action == call.decision.action,
            "a refusal is final");
    if (!same_attempt) {
      call.epoch = engines_[decision.endpoint.value_or(0)].epoch;
      call.waiting_since = now;
      call.sent_cold = decision.action == Decision::Action::Send &&
                       decision.gate == journal::Verdict::Lone && call.request->scan.stream;
    }
    call.decision = decision;
    for (const Hold& hold : decision.holds) {
      call.held += hold.waited;
      holds_behind_peer_ += hold.peer_run.empty() ? 0 : 1;
      if (hold.sent) {
        require(hold.warmer_call == id, "a pre-warm's cost goes to its sender");
        ++cost_records_[hold.warm_id];
      }
    }
    checkWaits(call, now);
  }

  void onFinished(CallId id, const Decision& decision, MonoTime now) {
    onDecision(id, decision, now);
    const Call& call = calls_.at(id);
    require(decision.action != Decision::Action::Wait || decision.generation > 0 ||
                totalWait(decision) + decision.lease_wait == now - call.waiting_since,
            "all of a call's wait is on its record");
    calls_.erase(id);
    ++finished_;
  }

  void onEffect(const Effect& next) {
    const auto on_start = [this](const auto& start) {
      const Warmer warmer{.endpoint = start.endpoint, .epoch = engines_[start.endpoint].epoch};
      require(warmers_.emplace(start.warmer, warmer).second, "a warmer is ordered once");
    };
    match(
        next, [&](const effect::StartPrewarm& start) { on_start(start); },
        [&](const effect::StartCopy& start) { on_start(start); },
        [this](const effect::CancelPrewarm& cancel) { warmers_.at(cancel.warmer).given_up = true; },
        [this](const effect::ReportState& report) {
          // Only a new role has a cause. `check` would miss one that changes back at once.
          if (report.state == journal::EndpointState::Draining ||
              report.state == journal::EndpointState::Down || !report.cause.empty()) {
            giveUpWarmersAt(report.endpoint);
          }
        },
        [](const auto&) {});
  }

  void giveUpWarmersAt(EndpointId endpoint) {
    for (auto& [id, warmer] : warmers_) {
      warmer.given_up = warmer.given_up || warmer.endpoint == endpoint;
    }
  }

  void onPrewarmBegan(WarmerId id, const PrewarmOrder& order) {
    Warmer& warmer = warmers_.at(id);
    for (const auto& [other_id, other] : warmers_) {
      if (other.prewarm && !other.given_up && !warmer.given_up &&
          other.endpoint == warmer.endpoint && other.epoch == warmer.epoch) {
        require(compare(prefixOf(order), prefixOf(*other.prewarm)).order != 0,
                "a prefix has one pre-warm on an endpoint");
      }
    }
    warmer.prewarm = order;
    warmer.has_permit = true;
    if (order.rewrite.slot) {
      warmer.slots = {*order.rewrite.slot};
    }
  }

  void onCopyBegan(WarmerId id, const SlotCopy& copy) {
    Warmer& warmer = warmers_.at(id);
    if (copy.save && copy.reserves_source) {
      warmer.slots = {copy.save->slot};
    }
    for (const SlotCopy::Target& target : copy.targets) {
      warmer.slots.push_back(target.restore.slot);
    }
  }

  void onPrewarmEnded(WarmerId id, bool sender_has_cost) {
    cost_records_[id] += sender_has_cost ? 0 : 1;
    onWarmerGone(id);
  }

  void onWarmerGone(WarmerId id) { warmers_.erase(id); }

  uint64_t takeHoldsBehindPeer() { return std::exchange(holds_behind_peer_, 0); }

  // After every event.
  void check(MonoTime now) {
    std::map<const config::Route*, size_t> waiting;
    for (const auto& [id, call] : calls_) {
      onDecision(id, router_.decision(id), now);
      waiting[call.route] += call.decision.action == Decision::Action::Wait ? 1 : 0;
      require(waiting[call.route] <= call.route->queue.max_waiting, "max_waiting holds");
    }
    const Load load = router_.load();
    require(sum(load.waiting_by_reason) == load.waiting, "the waits sum to `waiting`");
    require(sum(load.counters.terminals) == finished_, "each call ends once");
    for (EndpointId endpoint = 0; endpoint < engines_.size(); ++endpoint) {
      const auto listed = std::ranges::find(load.endpoints, endpoint, &EndpointLoad::id);
      const EndpointLoad own = listed != load.endpoints.end() ? *listed : EndpointLoad();
      if (std::exchange(roles_[endpoint], own.role) != own.role) {
        giveUpWarmersAt(endpoint);
      }
      checkPermits(endpoint, own);
      checkSlots(endpoint);
      checkLeads(endpoint);
    }
  }

  // Once the gateway has nothing left to do.
  void checkAtRest() const {
    for (const EndpointLoad& load : router_.load().endpoints) {
      require(load.running + load.waiting + load.prewarms == 0, "every permit comes back");
    }
    require(!router_.nextDeadline(), "no deadline is left behind");
    for (const auto& [id, records] : cost_records_) {
      require(records == 1, "a pre-warm's cost stands on exactly one record");
    }
  }

private:
  struct Engine {
    HealthReport seen;
    uint64_t epoch = 0;
  };

  struct Call {
    const config::Route* route = nullptr;
    RequestPtr request; // Let go at the first output, so that ASan sees a later use.
    MonoTime waiting_since;
    Decision decision;
    uint64_t epoch = 0;
    Duration held{};
    std::set<EndpointId> failed_at;
    uint32_t prefilled = 0; // The split attempt whose prefill leg has ended.
    bool shown = false;
    bool sent_cold = false; // Streamed, and judged to have nobody to wait for.
  };

  struct Warmer {
    EndpointId endpoint = 0;
    uint64_t epoch = 0;
    std::optional<PrewarmOrder> prewarm; // From its beginning.
    bool given_up = false;
    bool has_permit = false;
    std::vector<size_t> slots;
  };

  template <typename Numbers>
  static typename Numbers::value_type sum(const Numbers& numbers) {
    return std::reduce(numbers.begin(), numbers.end());
  }

  static Duration totalWait(const Decision& decision) { return Duration(sum(decision.waits)); }

  static Prefix prefixOf(const PrewarmOrder& order) {
    return {&order.request->prompt.value(), order.length};
  }

  static void checkWaits(const Call& call, MonoTime now) {
    const Duration hold_max = call.route->prewarm.hold_max.value_or(std::chrono::minutes(10));
    const Duration max_wait = call.route->queue.max_wait;
    require(call.held.count() ==
                call.decision.waits[static_cast<size_t>(journal::Code::PrefixHeld)],
            "each hold is reported once");
    const Duration max_pause = call.route->sessions.max_pause.value();
    const Duration paused = call.decision.waited(journal::Code::SessionPaused);
    require(call.held <= hold_max && paused <= max_pause &&
                totalWait(call.decision) - call.held - paused <= max_wait &&
                (call.decision.action != Decision::Action::Wait ||
                 now - call.waiting_since <= hold_max + max_pause + max_wait),
            "no wait outlives its deadline");
    require(call.route->prewarm.mode != config::GateMode::Off || call.decision.holds.empty(),
            "`off` holds nothing");
  }

  bool runsOnThisEngine(const Call& call, EndpointId endpoint) const {
    return call.decision.action == Decision::Action::Send && call.decision.endpoint == endpoint &&
           call.epoch == engines_[endpoint].epoch;
  }

  void checkPermits(EndpointId endpoint, const EndpointLoad& load) const {
    std::map<Decision::Action, size_t> calls;
    for (const auto& [id, call] : calls_) {
      const Decision& decision = call.decision;
      const bool has_left = decision.decoder && call.prefilled == decision.generation;
      calls[decision.action] +=
          (decision.endpoint == endpoint && !has_left) || decision.decoder == endpoint ? 1 : 0;
    }
    size_t prewarms = 0;
    for (const auto& [id, warmer] : warmers_) {
      prewarms += warmer.endpoint == endpoint && warmer.has_permit ? 1 : 0;
    }
    require(calls[Decision::Action::Send] == load.running &&
                calls[Decision::Action::Wait] == load.waiting && prewarms <= load.prewarms,
            "the load agrees with the decision");
    require(load.running + load.prewarms <= hosts_[endpoint].max_in_flight,
            "permits are never exceeded");
  }

  void checkSlots(EndpointId endpoint) const {
    std::set<size_t> taken;
    const auto take = [&](size_t slot) {
      require(slot < engines_[endpoint].seen.slots && taken.insert(slot).second,
              "a slot has one user");
    };
    for (const auto& [id, call] : calls_) {
      if (call.decision.rewrite.slot && runsOnThisEngine(call, endpoint)) {
        take(*call.decision.rewrite.slot);
      }
    }
    for (const auto& [id, warmer] : warmers_) {
      if (warmer.endpoint == endpoint && warmer.epoch == engines_[endpoint].epoch) {
        std::ranges::for_each(warmer.slots, take);
      }
    }
  }

  void checkLeads(EndpointId endpoint) const {
    if (engines_[endpoint].seen.engine != config::EngineKind::Generic) {
      return;
    }
    std::vector<Prefix> cold;
    for (const auto& [id, call] : calls_) {
      if (call.sent_cold && call.request && runsOnThisEngine(call, endpoint)) {
        const Prefix prefix{&call.request->read(), call.request->shareable};
        const size_t gated = 4 * call.route->prewarm.min_prefix_tokens + kBlockBytes;
        for (const Prefix other : cold) {
          require(compare(prefix, other).common < gated, "a prefix has one lead on an endpoint");
        }
        cold.push_back(prefix);
      }
    }
  }

  const std::vector<config::Endpoint>& hosts_;
  Router& router_;
  std::vector<Engine> engines_;
  std::map<EndpointId, config::Role> roles_;
  std::map<CallId, Call> calls_;
  std::map<WarmerId, Warmer> warmers_;
  std::map<WarmerId, int> cost_records_;
  uint64_t finished_ = 0;
  uint64_t holds_behind_peer_ = 0;
};

} // namespace warmgate::router
