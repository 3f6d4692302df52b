#include "router/gate/gate.h"

#include "config/base/overloaded.h"

namespace warmgate::router {
namespace {

using journal::Ending;
using journal::Verdict;

constexpr Duration kMinAutoHold = std::chrono::seconds(30);
constexpr Duration kMaxAutoHold = std::chrono::minutes(10);

// The verdict on a call that can never be held.
std::optional<Verdict> exemption(const Call& call, const EndpointStatus& status) {
  if (status.isStopping() || !call.isGated()) {
    return Verdict::Off;
  }
  if (!call.fingerprint) {
    return Verdict::Unreadable;
  }
  return call.request->shareable < call.min_shared ? std::optional(Verdict::TooShort)
                                                   : std::nullopt;
}

} // namespace

Gate::Gate(const EndpointView& view, TimerQueue& timers, WaitRegistry& waits, Counters& counters)
    : warmers(view.endpoint, view.clock, timers, view.outbox),
      holds(view, strategy_, warmers, waits), leases(view, strategy_, warmers, holds, waits),
      jobs(view, strategy_, warmers, holds, leases, counters), view_(view), waits_(waits) {}

void Gate::replaceStrategy(std::unique_ptr<WarmingStrategy> strategy) {
  jobs.abandonAll();
  strategy_ = {std::move(strategy), strategy_.epoch + 1};
}

Plan Gate::plan(Call& call, bool has_permit) {
  if (strategy_.strategy) {
    strategy_->onCallArrived(call);
  }
  if (const std::optional<Verdict> verdict = exemption(call, view_.status)) {
    setVerdict(call, *verdict);
    call.gate.is_closed = true;
  }
  if (call.gate.is_closed || !strategy_.strategy) {
    return Plan::pass();
  }
  const bool always = call.route().prewarm.mode == config::GateMode::Always;
  const Sharers sharers{.warmers = warmers,
                        .warmer = warmers.joinable().nearest(call.shareable()),
                        .waiter = holds.waiting().nearest(call.shareable(), &call),
                        .declared = always ? call.request->declared : 0,
                        .has_permit = has_permit};
  Plan plan = vet(call, strategy_->plan(call, sharers));
  if (plan.holds() && !waits_.canHold(call, plan.withdraws())) {
    plan = Plan::pass(Verdict::Full);
  }
  if (const auto* pass = std::get_if<step::Pass>(&plan.step)) {
    setVerdict(call, pass->verdict);
    call.attempt.unheld_share = plan.length;
  }
  return leases.planRequest(call, plan, has_permit).value_or(plan);
}

Plan Gate::vet(const Call& call, Plan plan) const {
  auto* prewarm = std::get_if<step::Prewarm>(&plan.step);
  if (prewarm == nullptr) {
    return plan;
  }
  const config::Prewarm& settings = call.route().prewarm;
  const PrewarmPolicy policy = view_.policyFor(*call.pool, *call.request);
  const std::optional<size_t> quorum =
      policy.quorum(view_.rates.tokensIn(plan.length, &call.prompt()),
                    settings.mode == config::GateMode::Always || settings.mark);
  if (!quorum || !policy.isHarmless(plan.length)) {
    return Plan::pass(Verdict::NoGain);
  }
  prewarm->quorum = *quorum;
  return plan;
}

size_t Gate::awaits(Prefix prefix, const Call* except) const {
  return std::max(warmers.joinable().nearest(prefix).common,
                  holds.waiting().nearest(prefix, except).common);
}

void Gate::hold(Call& call, const Plan& plan) {
  Warmer& warmer = warmerFor(call, plan);
  const Duration predicted = strategy_->warmingTime(std::max(plan.length, warmer.length));
  for (Call* waiter : {plan.withdraws(), &call}) {
    if (waiter != nullptr) {
      waiter->gate.hold_max = waiter->route().prewarm.hold_max.value_or(
          std::max(waiter->gate.hold_max, std::clamp(2 * predicted, kMinAutoHold, kMaxAutoHold)));
      holds.attach(*waiter, warmer, plan.length);
    }
  }
  jobs.onWaiterJoined(warmer);
}

Warmer& Gate::warmerFor(Call& call, const Plan& plan) {
  return *match(
      plan.step,
      [](const step::Pass&) -> Warmer* { throw std::logic_error("a pass holds no call"); },
      [](const step::Join& join) { return join.warmer; },
      [&](const step::Follow& follow) { return &leadBy(follow); },
      [&](const step::Prewarm& prewarm) { return &jobs.planPrewarm(call, prewarm, plan.length); },
      [&](const step::Restore&) {
        Warmer& copy = jobs.orderCopy(strategy_->beginRestore(call), call.id, call.worker);
        call.attempt.restored = true;
        return &copy;
      },
      [&](const step::AwaitPeer& peer) { return &leases.awaitPeer(call, peer); },
      [&](const step::RequestLease& request) {
        return &leases.request(call, request, plan.length);
      });
}

Warmer& Gate::leadBy(const step::Follow& step) {
  Call& lead = *step.lead;
  if (lead.attempt.leads == 0) {
    Warmer& warmer = warmers.create(kind::Lead{&lead, step.until_end}, lead.id, lead.worker,
                                    lead.attempt.lease.id);
    warmer.started_at = lead.attempt.sent_at;
    lead.decision.led_as = lead.attempt.leads = warmer.id;
    if (!step.until_end) {
      warmers.list(warmer, lead.request, lead.length());
    }
    if (step.timeout) {
      warmers.setTimeout(warmer, *step.timeout);
    }
  }
  return warmers.at(lead.attempt.leads);
}

void Gate::onHeldCallGone(Call& call, bool client_left) {
  Warmer& warmer = warmers.at(call.held().warmer);
  call.held().record.left = client_left;
  holds.detach(call, Ending::Abandoned);
  jobs.onWaiterLeft(warmer, false);
}

void Gate::onHoldExpired(Call& call) {
  Warmer& warmer = warmers.at(call.held().warmer);
  holds.expire(call);
  jobs.onWaiterLeft(warmer, true);
}

void Gate::onWarmerDeadline(WarmerId id) {
  Warmer& warmer = warmers.at(id);
  if (warmer.is_settling) {
    holds.onAnswered(warmer);
    return;
  }
  if (Call* lead = warmer.lead()) {
    lead->attempt.outlasted_waiters = true;
  }
  // A pre-warm has missed its quorum. Its waiters are not held again, or they would start another.
  const auto too_few =
      warmer.as<kind::Prewarm>() != nullptr ? warmer.waiters : decltype(warmer.waiters)();
  holds.end(warmer, Ending::Abandoned);
  for (const auto& [call_id, call] : too_few) {
    call->gate.is_closed = true;
    holds.unlist(*call);
  }
}

void Gate::releaseWarm() {
  for (const std::shared_ptr<const Fingerprint>& warmed : holds.takeWarmed()) {
    for (const WarmerId id : warmers.ids()) {
      Warmer& warmer = warmers.at(id);
      const size_t common = warmer.request && !warmer.is_settling && !warmer.isLeaseRequest()
                                ? warmed->commonLength(*warmer.prompt().fingerprint())
                                : 0;
      if (common == 0) {
        continue;
      }
      std::vector<Call*> warm;
      for (const auto& [call_id, call] : warmer.waiters) {
        const size_t awaited = call->fingerprint->lastBlockWithin(call->held().length).end;
        if (common >= awaited && strategy_->warmLength(*call) >= awaited) {
          warm.push_back(call);
        }
      }
      for (Call* call : warm) {
        holds.letPass(*call);
      }
      if (!warm.empty()) {
        jobs.onWaiterLeft(warmer, true);
      }
    }
  }
}

void Gate::onCallSent(Call& call) {
  holds.unlist(call);
  if (!call.dialect->isGated()) {
    return; // It takes a permit, but no slot and nothing of the cache.
  }
  call.attempt.strategy_epoch = strategy_.epoch;
  if (std::optional<SlotCopy> rescue = strategy_->onCallSent(call)) {
    jobs.orderCopy(std::move(*rescue), call.id, call.worker);
  }
  leases.publishSent(call);
  if (call.attempt.lease.id != 0 && call.attempt.cold_position) {
    call.decision.led_as = call.attempt.lease.id; // Other gateways' calls may wait for it unseen.
  }
}

std::optional<Renewable> Gate::onCallPrefilled(Call& call) {
  Attempt& attempt = call.attempt;
  ensure(!std::exchange(attempt.is_prefilled, true));
  WarmingStrategy* strategy = strategy_.of(attempt.strategy_epoch);
  if (strategy == nullptr) {
    return std::nullopt;
  }
  // Until the cache can be read, a newcomer has this call to wait for.
  if (attempt.cold_position && strategy->releaseDelay() > Duration::zero()) {
    leadBy({&call});
  }
  strategy->onCallPrefilled(call);
  if (Warmer* led = attempt.leads != 0 ? &warmers.at(attempt.leads) : nullptr;
      led != nullptr && !led->as<kind::Lead>()->until_end) {
    led->is_published = std::exchange(attempt.lease, {}).id != 0;
    holds.onAnswered(*led);
  } else if (call.length() >= kBlockBytes) {
    leases.endLease(call, Ending::Answered);
    holds.onWarm(call.fingerprint, call.length());
  }
  const bool renews = call.route().prewarm.renew && !exemption(call, view_.status) &&
                      call.request->isWorthKeeping();
  const std::optional<Renewable> entry = renews ? strategy->renewableOf(call) : std::nullopt;
  return entry && view_.policyFor(*call.pool, *call.request).isHarmless(entry->length)
             ? entry
             : std::nullopt;
}

void Gate::onCallGone(Call& call, const Outcome& outcome) {
  Attempt& attempt = call.attempt;
  if (WarmingStrategy* strategy = strategy_.of(attempt.strategy_epoch)) {
    strategy->onCallGone(call, outcome.reply);
  }
  attempt.cold_position.reset();
  const bool failed =
      outcome.reason && journal::terminalOf(outcome.reason) == journal::Terminal::Failed;
  const Ending unanswered = failed ? Ending::Refused : Ending::Abandoned;
  leases.endLease(call, unanswered);
  if (attempt.leads != 0) {
    holds.end(warmers.at(attempt.leads), attempt.is_prefilled ? Ending::Answered : unanswered);
  }
}

} // namespace warmgate::router
