// The gate from a call's side: whether it is held, and how its wait begins and ends.
#include "router/gate/gate.h"

#include <algorithm>

#include "router/queue/fair_queue.h"
#include "router/gate/unheld.h"

namespace warmgate::router {
namespace {

using journal::Code;
using journal::Ending;
using journal::Verdict;
using journal::WarmerKind;

constexpr int kMaxFailedWarmers = 2;
constexpr Duration kTimeForQuorum = std::chrono::milliseconds(250);
constexpr Duration kMinAutoHold = std::chrono::seconds(30);
constexpr Duration kMaxAutoHold = std::chrono::minutes(10);

// The verdict on a call that can never be held.
std::optional<Verdict> exemption(const Call& call) {
  if (!call.isGated()) {
    return Verdict::Off;
  }
  if (!call.fingerprint) {
    return Verdict::Unreadable;
  }
  return call.request->shareable < call.min_shared ? std::optional(Verdict::TooShort)
                                                   : std::nullopt;
}

// That a call was held says most about it, so that verdict stays.
void judge(Call& call, Verdict verdict) {
  if (call.decision.gate != Verdict::Held) {
    call.decision.gate = verdict;
  }
}

} // namespace

Plan Gate::plan(Call& call, bool has_permit) {
  if (engine_) {
    engine_->onCallArrived(call);
  }
  if (const std::optional<Verdict> verdict = context_.draining ? Verdict::Off : exemption(call)) {
    judge(call, *verdict);
    call.gate_closed = true;
  }
  if (call.gate_closed || !engine_) {
    return {};
  }
  const bool always = call.route->prewarm.mode == config::GateMode::Always;
  const Sharers sharers{.warmers = joinable_,
                        .warmer = joinable_.nearest(call.shareable()),
                        .waiter = waiting_.nearest(call.shareable(), &call),
                        .declared = always ? call.request->declared : 0,
                        .has_permit = has_permit};
  Plan plan = vet(call, engine_->plan(call, sharers));
  if (plan.step != Plan::Step::Pass && !room_.canHold(call, plan.withdraws())) {
    plan = {.verdict = Verdict::Full};
  }
  if (plan.step == Plan::Step::Pass) {
    judge(call, plan.verdict);
    call.unheld_share = plan.length;
  }
  return planClaim(call, plan, has_permit).value_or(plan);
}

Plan Gate::vet(const Call& call, Plan plan) const {
  if (plan.step != Plan::Step::Prewarm) {
    return plan;
  }
  const config::Prewarm& settings = call.route->prewarm;
  const PrewarmPolicy policy = policyFor(*call.route, *call.request);
  const std::optional<size_t> quorum =
      policy.quorum(site_.rates.tokensIn(plan.length, &call.prompt()),
                    settings.mode == config::GateMode::Always || settings.mark);
  if (!quorum || !policy.isHarmless(plan.length)) {
    return {.verdict = Verdict::NoGain};
  }
  plan.quorum = *quorum;
  return plan;
}

size_t Gate::awaits(Prefix prefix, const Call* except) const {
  return std::max(joinable_.nearest(prefix).common, waiting_.nearest(prefix, except).common);
}

void Gate::list(Call& call) {
  if (call.gate_closed) {
    unlist(call);
  } else if (!call.waiting_seat) {
    call.waiting_seat = waiting_.insert(call.shareable(), call);
  }
}

void Gate::hold(Call& call, const Plan& plan) {
  Warmer& warmer = warmerFor(call, plan);
  const Duration predicted = engine_->warmingTime(std::max(plan.length, warmer.length));
  for (Call* waiter : {plan.withdraws(), &call}) {
    if (waiter != nullptr) {
      waiter->hold_max = waiter->route->prewarm.hold_max.value_or(
          std::max(waiter->hold_max, std::clamp(2 * predicted, kMinAutoHold, kMaxAutoHold)));
      attach(*waiter, warmer, plan.length);
    }
  }
}

Warmer& Gate::warmerFor(Call& call, const Plan& plan) {
  if (plan.step == Plan::Step::Join) {
    return *plan.warmer;
  }
  if (plan.step == Plan::Step::Restore) {
    Warmer& copy = orderCopy(engine_->beginRestore(call), call.id, call.worker);
    call.restored = true;
    return copy;
  }
  if (plan.step == Plan::Step::AwaitPeer) {
    return awaitPeer(call, plan);
  }
  if (plan.step == Plan::Step::ClaimToSend || plan.step == Plan::Step::ClaimToPrewarm) {
    return claim(call, plan);
  }
  if (plan.step != Plan::Step::Prewarm) {
    return leadBy(*plan.other, plan);
  }
  const WarmerId leased =
      call.lease.suits(true, plan.length) ? std::exchange(call.lease, {}).id : 0;
  Warmer& prewarm = create(WarmerKind::Prewarm, call.id, call.worker, leased);
  prewarm.is_announced = leased != 0;
  prewarm.stage = Warmer::Stage::NeedsPermit;
  prewarm.route = call.route;
  prewarm.mark = plan.mark;
  if (call.reachable + kBlockBytes > plan.length &&
      call.expected.cached + kBlockBytes <= plan.length) {
    prewarm.cause = journal::PrewarmCause::Spread;
  }
  prewarm.discovered =
      plan.length != call.request->declared || call.route->prewarm.mode != config::GateMode::Always;
  if (plan.other != nullptr) {
    prewarm.slot = plan.other->slot;
  }
  offer(prewarm, call.request, plan.length);
  prewarm.quorum = plan.quorum;
  if (prewarm.quorum > 1) {
    setDeadline(prewarm, context_.now + kTimeForQuorum);
  } else {
    needing_permit_.push_back(&prewarm);
  }
  return prewarm;
}

Warmer& Gate::leadBy(Call& lead, const Plan& plan) {
  if (lead.leads == nullptr) {
    Warmer& warmer = create(WarmerKind::Lead, lead.id, lead.worker, lead.lease.id);
    warmer.lead = &lead;
    warmer.started_at = lead.sent_at;
    lead.decision.led_as = warmer.id;
    lead.leads = &warmer;
    warmer.until_lead_ends = plan.step == Plan::Step::TakeTurn;
    if (!warmer.until_lead_ends) {
      offer(warmer, lead.request, lead.length());
    }
    if (plan.timeout) {
      setDeadline(warmer, context_.now + *plan.timeout);
    }
  }
  return *lead.leads;
}

void Gate::attach(Call& call, Warmer& warmer, size_t length) {
  if (Call* lead = warmer.lead; lead != nullptr && lead->decision.gate != Verdict::Lead) {
    judge(*lead, Verdict::Lead);
    context_.wake(*lead);
  }
  if (warmer.stage == Warmer::Stage::Claiming) {
    ++call.claims;
  } else {
    judge(call, Verdict::Held);
  }
  const Fingerprint& fingerprint = *call.fingerprint;
  call.hold = {.endpoint = site_.endpoint,
               .since = context_.now,
               .warmer = warmer.kind,
               .warm_id = warmer.peer_run.empty() ? warmer.id : warmer.peer_id,
               .warmer_call = warmer.sender,
               .peer_run = warmer.peer_run,
               .prefix = fingerprint.blocks()[fingerprint.blocksWithin(length) - 1].hash,
               .prefix_tokens = site_.rates.tokensIn(length, &call.prompt())};
  call.awaits = &warmer;
  call.awaited_length = length;
  warmer.waiters.emplace(call.id, &call);
  if (warmer.stage != Warmer::Stage::Claiming) {
    judgeUnheld(call, warmer);
  }
  if (warmer.quorum > 1 && warmer.waiters.size() >= warmer.quorum) {
    warmer.quorum = 1;
    setDeadline(warmer, std::nullopt);
    needing_permit_.push_back(&warmer);
  }
  ++held_;
  room_.enter(call, Code::PrefixHeld);
  list(call);
}

void Gate::judgeUnheld(Call& call, const Warmer& warmer) {
  const size_t length = call.awaited_length;
  const PrewarmPolicy policy = policyFor(*call.route, *call.request);
  const size_t cold = length - std::min(length, engine_->warmLength(call).value_or(0));
  call.hold.unheld =
      unheldOf({call, warmer, context_.now, site_.rates.tokensIn(cold, &call.prompt()),
                engine_->unseenSince(call, length)},
               policy);
  call.hold.written_for = writtenFor(*call.request, length, policy.recipient().rules);
  call.unheld = call.unheld.value_or(call.hold.unheld);
}

void Gate::detach(Call& call, Ending ending) {
  Warmer& warmer = *std::exchange(call.awaits, nullptr);
  warmer.waiters.erase(call.id);
  --held_;
  call.hold.waited = room_.leave(call);
  if (warmer.stage == Warmer::Stage::Claiming) {
    call.decision.waits[static_cast<size_t>(Code::PrefixHeld)] -= call.hold.waited.count();
    call.decision.lease_wait += call.hold.waited;
    return;
  }
  call.hold.ended = ending;
  call.decision.holds.push_back(std::move(call.hold));
  context_.wake(call);
}

void Gate::release(Warmer& warmer, Ending ending) {
  unseat(warmer);
  announceEnd(warmer, ending);
  while (!warmer.waiters.empty()) {
    Call& call = *warmer.waiters.begin()->second;
    detach(call, ending);
    if (warmer.stage == Warmer::Stage::Claiming) {
      letGo(call);
      continue;
    }
    if (ending != Ending::Answered) {
      call.warmed_to = 0;
      call.gate_closed = ++call.failed_warmers >= kMaxFailedWarmers;
    } else if (!warmer.until_lead_ends) {
      call.warmed_to = std::max(call.warmed_to, call.awaited_length);
      call.warmed_by = warmer.id;
    }
    list(call);
    letGo(call);
  }
}

Call* Gate::takeReleased(const Call* rival) {
  if (released_.empty() || (rival != nullptr && precedes(*rival, *released_.begin()->second))) {
    return nullptr;
  }
  return released_.extract(released_.begin()).mapped();
}

void Gate::onHeldCallGone(Call& call, bool client_left) {
  Warmer& warmer = *call.awaits;
  call.hold.left = client_left;
  detach(call, Ending::Abandoned);
  dropIfUnwanted(warmer);
}

void Gate::onHoldExpired(Call& call) {
  Warmer& warmer = *call.awaits;
  warmer.outlives_waiters = true;
  detach(call, Ending::TimedOut);
  call.gate_closed = true;
  unlist(call);
  letGo(call);
  dropIfUnwanted(warmer);
}

void Gate::onCallSent(Call& call) {
  unlist(call);
  if (!isGated(call.api)) {
    return; // It takes a permit, but no slot and nothing of the cache.
  }
  call.engine_epoch = epoch_;
  if (std::optional<SlotCopy> rescue = engine_->onCallSent(call)) {
    orderCopy(std::move(*rescue), call.id, call.worker);
  }
  announceSent(call);
  if (call.lease.id != 0 && call.cold_seat) {
    call.decision.led_as = call.lease.id; // Other gateways' calls may wait for it unseen.
  }
}

void Gate::onCallAnswered(Call& call) {
  call.answered = true;
  if (WarmingStrategy* engine = engineOf(call.engine_epoch)) {
    // Until the cache can be read, a newcomer has this call to wait for.
    if (call.cold_seat && engine->releaseDelay() > Duration::zero()) {
      leadBy(call, {});
    }
    engine->onCallAnswered(call);
    if (call.route->prewarm.renew && !context_.draining && !exemption(call) &&
        call.request->isWorthKeeping()) {
      if (const std::optional<Renewable> entry = engine->renewableOf(call);
          entry && policyFor(*call.route, *call.request).isHarmless(entry->length)) {
        renewals_.add(call, *entry);
      }
    }
    if (call.leads != nullptr && !call.leads->until_lead_ends) {
      call.leads->is_announced = std::exchange(call.lease, {}).id != 0;
      settle(*call.leads);
    } else if (call.length() >= kBlockBytes) {
      endLease(call, Ending::Answered);
      context_.index.recordWarm(*call.fingerprint, call.length(), site_.endpoint, context_.now);
    }
  }
  call.request.reset();
}

void Gate::onCallGone(Call& call, const Outcome& outcome) {
  if (!call.answered && !outcome.reason) {
    onCallAnswered(call);
  }
  if (WarmingStrategy* engine = engineOf(call.engine_epoch)) {
    engine->onCallGone(call, outcome.reply);
  }
  call.cold_seat.reset();
  const bool failed =
      outcome.reason && journal::info(*outcome.reason).terminal == journal::Terminal::Failed;
  const Ending unanswered = failed ? Ending::Refused : Ending::Abandoned;
  endLease(call, unanswered);
  if (Warmer* warmer = call.leads) {
    release(*warmer, call.answered ? Ending::Answered : unanswered);
    erase(*warmer);
  }
}

} // namespace warmgate::router
