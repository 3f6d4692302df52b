#include "router/gate/warmer_jobs.h"

#include "router/gate/unheld.h"

namespace warmgate::router {

using journal::Ending;
using PrewarmStage = kind::Prewarm::Stage;

Warmer& WarmerJobs::planPrewarm(Call& sender, const step::Prewarm& step, size_t length) {
  constexpr Duration kTimeForQuorum = std::chrono::milliseconds(250);
  Attempt& attempt = sender.attempt;
  const bool is_warm_only_elsewhere =
      sender.reachable + kBlockBytes > length && attempt.expected.cached + kBlockBytes <= length;
  const kind::Prewarm details{.pool = sender.pool,
                              .cause = is_warm_only_elsewhere ? journal::PrewarmCause::Spread
                                                              : journal::PrewarmCause::Burst,
                              .mark = step.mark,
                              .quorum = step.quorum,
                              .saw_sharer = length != sender.request->declared ||
                                            sender.route().prewarm.mode != config::GateMode::Always,
                              .slot = step.withdraws != nullptr
                                          ? std::optional(step.withdraws->attempt.slot)
                                          : std::nullopt};
  const WarmerId leased =
      attempt.lease.suits(true, length) ? std::exchange(attempt.lease, {}).id : 0;
  Warmer& prewarm = warmers_.create(details, sender.id, sender.worker, leased);
  prewarm.is_published = leased != 0;
  warmers_.list(prewarm, sender.request, length);
  if (step.quorum > 1) {
    warmers_.setTimeout(prewarm, kTimeForQuorum);
  } else {
    needing_permit_.push_back(&prewarm);
  }
  return prewarm;
}

void WarmerJobs::onWaiterJoined(Warmer& warmer) {
  auto* prewarm = warmer.as<kind::Prewarm>();
  if (prewarm != nullptr && prewarm->quorum > 1 && warmer.waiters.size() >= prewarm->quorum) {
    prewarm->quorum = 1;
    warmer.timer.reset();
    needing_permit_.push_back(&warmer);
  }
}

void WarmerJobs::onWaiterLeft(Warmer& warmer, bool timed_out) {
  auto* prewarm = warmer.as<kind::Prewarm>();
  if (prewarm == nullptr || warmer.is_settling) {
    return;
  }
  prewarm->outlives_waiters |= timed_out;
  if (!warmer.waiters.empty() ||
      (prewarm->outlives_waiters && prewarm->stage != PrewarmStage::NeedsPermit)) {
    return;
  }
  if (prewarm->stage == PrewarmStage::Running) {
    warmers_.unlist(warmer);
    view_.outbox.add(effect::CancelPrewarm{warmer.worker, warmer.id});
    return;
  }
  if (prewarm->stage == PrewarmStage::Ordered) {
    --prewarms_in_flight_;
    if (WarmingStrategy* strategy = strategy_.of(warmer.strategy_epoch)) {
      strategy->onPrewarmEnded(warmer, nullptr);
    }
  }
  std::erase(needing_permit_, &warmer);
  warmers_.erase(warmer);
}

bool WarmerJobs::grantPermit(const Call* queued) {
  const auto first = std::ranges::max_element(needing_permit_, {}, &Warmer::priority);
  if (first == needing_permit_.end() ||
      (queued != nullptr && queued->qos.priority > (*first)->priority())) {
    return false;
  }
  Warmer& prewarm = **first;
  needing_permit_.erase(first);
  start(prewarm);
  return true;
}

WarmerId WarmerJobs::runInBackground(BackgroundPrewarm order) {
  const bool is_probe = order.cause == journal::PrewarmCause::Probe;
  if (!is_probe && warmers_.joinable().nearest(order.prefix()).common == order.length) {
    return 0;
  }
  Warmer& prewarm = warmers_.create(kind::Prewarm{.pool = std::move(order.pool),
                                                  .cause = order.cause,
                                                  .mark = order.mark,
                                                  .is_background = true,
                                                  .outlives_waiters = true},
                                    order.sender, order.worker);
  warmers_.list(prewarm, std::move(order.request), order.length);
  start(prewarm);
  if (is_probe) {
    warmers_.unlist(prewarm);
  }
  return prewarm.id;
}

void WarmerJobs::cancel(WarmerId id) {
  Warmer& prewarm = warmers_.at(id);
  holds_.release(prewarm, Ending::Abandoned);
  prewarm.as<kind::Prewarm>()->outlives_waiters = false;
  onWaiterLeft(prewarm, false);
}

void WarmerJobs::start(Warmer& prewarm) {
  ++prewarms_in_flight_;
  ensure(std::exchange(prewarm.as<kind::Prewarm>()->stage, PrewarmStage::Ordered) ==
         PrewarmStage::NeedsPermit);
  prewarm.started_at = view_.clock.now;
  prewarm.strategy_epoch = strategy_.epoch;
  if (prewarm.as<kind::Prewarm>()->cause != journal::PrewarmCause::Probe) {
    leases_.publishStart(prewarm);
  }
  if (std::optional<SlotCopy> rescue = strategy_->onPrewarmSent(prewarm)) {
    orderCopy(std::move(*rescue), prewarm.sender, prewarm.worker);
  }
  view_.outbox.add(effect::StartPrewarm{prewarm.worker, prewarm.id, view_.endpoint});
}

Warmer& WarmerJobs::orderCopy(SlotCopy copy, CallId sender, WorkerId worker) {
  Warmer& warmer = warmers_.create(kind::Copy{std::move(copy)}, sender, worker);
  warmer.strategy_epoch = strategy_.epoch;
  view_.outbox.add(effect::StartCopy{worker, warmer.id, view_.endpoint});
  return warmer;
}

void WarmerJobs::abandonAll() {
  needing_permit_.clear();
  for (const WarmerId id : warmers_.ids()) {
    Warmer& warmer = warmers_.at(id);
    holds_.release(warmer, Ending::Abandoned);
    const auto* prewarm = warmer.as<kind::Prewarm>();
    const bool is_with_gateway =
        prewarm != nullptr ? prewarm->stage != PrewarmStage::NeedsPermit && !warmer.is_settling
                           : warmer.as<kind::Copy>() != nullptr;
    if (!is_with_gateway) {
      warmers_.erase(warmer);
    }
  }
}

std::optional<PrewarmOrder> WarmerJobs::beginPrewarm(WarmerId id) {
  if (!warmers_.has(id)) {
    return std::nullopt;
  }
  Warmer& warmer = warmers_.at(id);
  kind::Prewarm& prewarm = *warmer.as<kind::Prewarm>();
  ensure(std::exchange(prewarm.stage, PrewarmStage::Running) == PrewarmStage::Ordered);
  const Pool& pool = *prewarm.pool;
  const PrewarmPolicy policy = view_.policyFor(pool, *warmer.request);
  return PrewarmOrder{
      .route = {prewarm.pool, &pool.route()},
      .request = warmer.request,
      .length = warmer.length,
      .rewrite = {view_.status.engine(), pool.modelAt(view_.endpoint),
                  prewarm.pins_slot ? prewarm.slot : std::nullopt, prewarm.mark},
      .cause = prewarm.cause,
      .sender = warmer.sender,
      .worst_usage = policy.worstUsage(view_.rates.tokensIn(warmer.length, &warmer.prompt())),
      .cache_ttl = writtenFor(*warmer.request, warmer.length, policy.recipient().rules)
                       .value_or(journal::CacheTtl::Usual)};
}

bool WarmerJobs::onPrewarmEnded(WarmerId id, const PrewarmResult& result) {
  Warmer& prewarm = warmers_.at(id);
  --prewarms_in_flight_;
  counters_.countPrewarm(result);
  const auto sender = prewarm.waiters.find(prewarm.sender);
  const bool sender_saw_it = sender != prewarm.waiters.end();
  if (sender_saw_it) {
    sender->second->held().record.sent = result.sent;
  }

  const bool answered = result.ended == Ending::Answered;
  if (answered) {
    view_.rates.learn(result.reply, prewarm.prompt().isPlainText() ? prewarm.length : 0);
  }
  WarmingStrategy* strategy = strategy_.of(prewarm.strategy_epoch);
  std::optional<SlotCopy> copy =
      strategy != nullptr ? strategy->onPrewarmEnded(prewarm, answered ? &result.reply : nullptr)
                          : std::nullopt;
  if (copy) {
    handOverToCopy(prewarm, std::move(*copy));
  } else if (answered && strategy != nullptr) {
    holds_.onAnswered(prewarm);
  } else {
    holds_.end(prewarm, result.ended);
  }
  return sender_saw_it;
}

void WarmerJobs::handOverToCopy(Warmer& prewarm, SlotCopy copy) {
  Warmer& copying = orderCopy(std::move(copy), prewarm.sender, prewarm.worker);
  warmers_.list(copying, prewarm.request, prewarm.length);
  while (!prewarm.waiters.empty()) {
    Call& call = *prewarm.waiters.begin()->second;
    const size_t length = call.held().length;
    holds_.detach(call, Ending::Answered);
    holds_.attach(call, copying, length);
  }
  warmers_.erase(prewarm);
}

void WarmerJobs::onCopyEnded(WarmerId id, const SlotCopy& copy) {
  Warmer& warmer = warmers_.at(id);
  WarmingStrategy* strategy = strategy_.of(warmer.strategy_epoch);
  const size_t unfilled = strategy != nullptr ? strategy->onCopyEnded(copy) : 0;
  counters_.restore_fallbacks += std::min(unfilled, warmer.waiters.size());
  const bool failed = unfilled > 0 || (copy.save && !copy.save->took);
  holds_.end(warmer, failed ? Ending::Refused : Ending::Answered);
}

} // namespace warmgate::router
