// The gate from a warmer's side: how one starts, answers, is given up and ends.
#include <algorithm>

#include "router/gate/gate.h"

namespace warmgate::router {

using journal::Ending;
using journal::WarmerKind;

Warmer& Gate::create(WarmerKind kind, CallId sender, WorkerId worker, WarmerId id) {
  id = id != 0 ? id : ++context_.last_warmer;
  return warmers_[id] = {.id = id,
                         .kind = kind,
                         .sender = sender,
                         .worker = worker,
                         .engine_epoch = epoch_,
                         .started_at = context_.now};
}

void Gate::offer(Warmer& warmer, std::shared_ptr<const Request> request, size_t length) {
  warmer.request = std::move(request);
  warmer.length = length;
  warmer.seat = joinable_.insert(warmer.prefix(), warmer);
}

Warmer& Gate::orderCopy(SlotCopy copy, CallId sender, WorkerId worker) {
  Warmer& warmer = create(WarmerKind::Copy, sender, worker);
  warmer.stage = Warmer::Stage::Ordered;
  warmer.copy = std::move(copy);
  context_.effects.push_back({Effect::Kind::StartCopy, worker, warmer.id, site_.endpoint});
  return warmer;
}

WarmerId Gate::run(BackgroundPrewarm errand) {
  if (joinable_.nearest(errand.prefix()).common == errand.length) {
    return 0;
  }
  Warmer& prewarm = create(WarmerKind::Prewarm, errand.sender, errand.worker);
  prewarm.cause = errand.cause;
  prewarm.is_errand = prewarm.outlives_waiters = true;
  prewarm.route = std::move(errand.route);
  prewarm.mark = errand.mark;
  offer(prewarm, std::move(errand.request), errand.length);
  start(prewarm);
  return prewarm.id;
}

bool Gate::grantPrewarmPermit(const Call* rival) {
  const auto first = std::ranges::max_element(needing_permit_, {}, &Warmer::priority);
  if (first == needing_permit_.end() ||
      (rival != nullptr && rival->qos.priority > (*first)->priority())) {
    return false;
  }
  Warmer& prewarm = **first;
  needing_permit_.erase(first);
  start(prewarm);
  return true;
}

void Gate::start(Warmer& prewarm) {
  ++prewarms_in_flight_;
  prewarm.stage = Warmer::Stage::Ordered;
  prewarm.started_at = context_.now;
  announceStart(prewarm);
  if (std::optional<SlotCopy> rescue = engine_->onPrewarmSent(prewarm)) {
    orderCopy(std::move(*rescue), prewarm.sender, prewarm.worker);
  }
  context_.effects.push_back(
      {Effect::Kind::StartPrewarm, prewarm.worker, prewarm.id, site_.endpoint});
}

const Warmer* Gate::begin(WarmerId id) {
  const auto found = warmers_.find(id);
  if (found == warmers_.end()) {
    return nullptr;
  }
  found->second.stage = Warmer::Stage::Running;
  return &found->second;
}

bool Gate::onPrewarmEnded(WarmerId id, const PrewarmResult& result) {
  Warmer& prewarm = warmers_.at(id);
  --prewarms_in_flight_;
  context_.counters.countPrewarm(result);
  const auto sender = prewarm.waiters.find(prewarm.sender);
  const bool sender_saw_it = sender != prewarm.waiters.end();
  if (sender_saw_it) {
    sender->second->hold.sent = result.sent;
  }

  const bool answered = result.ended == Ending::Answered;
  WarmingStrategy* engine = engineOf(prewarm.engine_epoch);
  if (answered) {
    site_.rates.learn(result.reply, prewarm.prompt().isPlainText() ? prewarm.length : 0);
  }
  std::optional<SlotCopy> copy =
      engine != nullptr ? engine->onPrewarmEnded(prewarm, answered ? &result.reply : nullptr)
                        : std::nullopt;
  if (copy) {
    handOverToCopy(prewarm, std::move(*copy));
  } else if (answered && engine != nullptr) {
    settle(prewarm);
  } else {
    release(prewarm, result.ended);
    erase(prewarm);
  }
  return sender_saw_it;
}

void Gate::handOverToCopy(Warmer& prewarm, SlotCopy copy) {
  Warmer& copying = orderCopy(std::move(copy), prewarm.sender, prewarm.worker);
  offer(copying, prewarm.request, prewarm.length);
  while (!prewarm.waiters.empty()) {
    Call& call = *prewarm.waiters.begin()->second;
    detach(call, Ending::Answered);
    attach(call, copying, call.awaited_length);
  }
  erase(prewarm);
}

void Gate::onCopyEnded(WarmerId id, const SlotCopy& copy) {
  Warmer& warmer = warmers_.at(id);
  WarmingStrategy* engine = engineOf(warmer.engine_epoch);
  const size_t unfilled = engine != nullptr ? engine->onCopyEnded(copy) : 0;
  context_.counters.restore_fallbacks += std::min(unfilled, warmer.waiters.size());
  const bool failed = unfilled > 0 || (copy.save && !copy.save->took);
  release(warmer, failed ? Ending::Refused : Ending::Answered);
  erase(warmer);
}

// The warmer has answered. Its waiters go once the cache can be read.
void Gate::settle(Warmer& warmer) {
  if (warmer.lead != nullptr) {
    std::exchange(warmer.lead, nullptr)->leads = nullptr;
  }
  const Duration delay = engine_->releaseDelay();
  if (warmer.stage != Warmer::Stage::Settling && delay > Duration::zero()) {
    warmer.stage = Warmer::Stage::Settling;
    setDeadline(warmer, context_.now + delay);
    return;
  }
  context_.index.recordWarm(*warmer.prompt().fingerprint(), warmer.length, site_.endpoint,
                            context_.now);
  release(warmer, Ending::Answered);
  erase(warmer);
}

void Gate::onWarmerDeadline(WarmerId id) {
  Warmer& warmer = warmers_.at(id);
  if (warmer.stage == Warmer::Stage::Settling) {
    settle(warmer);
    return;
  }
  if (warmer.lead != nullptr) {
    warmer.lead->outlasted_waiters = true;
  }
  // Too few came for a pre-warm to pay, and they would only gather for another.
  const std::map<CallId, Call*> too_few =
      warmer.quorum > 1 ? warmer.waiters : decltype(warmer.waiters)();
  release(warmer, Ending::Abandoned);
  erase(warmer);
  for (const auto& [call_id, call] : too_few) {
    call->gate_closed = true;
    unlist(*call);
  }
}

// A pre-warm on its way outlives time-outs, since later calls can use it, but not departures.
void Gate::dropIfUnwanted(Warmer& warmer) {
  if (!warmer.waiters.empty() || warmer.kind != WarmerKind::Prewarm ||
      warmer.stage == Warmer::Stage::Settling) {
    return;
  }
  if (warmer.stage == Warmer::Stage::NeedsPermit) {
    std::erase(needing_permit_, &warmer);
    erase(warmer);
  } else if (warmer.outlives_waiters) {
    return;
  } else if (warmer.stage == Warmer::Stage::Running) {
    joinable_.erase(warmer.seat);
    context_.effects.push_back(
        {Effect::Kind::CancelPrewarm, warmer.worker, warmer.id, site_.endpoint});
  } else {
    --prewarms_in_flight_;
    if (WarmingStrategy* engine = engineOf(warmer.engine_epoch)) {
      engine->onPrewarmEnded(warmer, nullptr);
    }
    erase(warmer);
  }
}

void Gate::releaseAll() {
  needing_permit_.clear();
  renewals_.clear();
  for (auto next = warmers_.begin(); next != warmers_.end();) {
    Warmer& warmer = next++->second;
    release(warmer, Ending::Abandoned);
    // The gateway still reports the end of whatever it was told to start.
    const bool with_gateway =
        (warmer.kind == WarmerKind::Prewarm || warmer.kind == WarmerKind::Copy) &&
        (warmer.stage == Warmer::Stage::Ordered || warmer.stage == Warmer::Stage::Running);
    if (!with_gateway) {
      erase(warmer);
    }
  }
}

void Gate::replaceEngine(std::unique_ptr<WarmingStrategy> engine) {
  releaseAll();
  engine_ = std::move(engine);
  ++epoch_;
}

void Gate::setDeadline(Warmer& warmer, std::optional<MonoTime> at) {
  if (warmer.deadline) {
    context_.deadlines.erase({*warmer.deadline, Deadline::Of::Warmer, warmer.id, site_.endpoint});
  }
  warmer.deadline = at;
  if (at) {
    context_.deadlines.insert({*at, Deadline::Of::Warmer, warmer.id, site_.endpoint});
  }
}

void Gate::unseat(Warmer& warmer) {
  (warmer.stage == Warmer::Stage::Claiming ? claims_ : joinable_).erase(warmer.seat);
}

void Gate::erase(Warmer& warmer) {
  if (warmer.lead != nullptr) {
    warmer.lead->leads = nullptr;
  }
  unseat(warmer);
  announceEnd(warmer, Ending::Abandoned);
  pending_claims_ -= warmer.stage == Warmer::Stage::Claiming ? 1 : 0;
  setDeadline(warmer, std::nullopt);
  const WarmerId id = warmer.id;
  warmers_.erase(id);
}

} // namespace warmgate::router
