#include "router/gate/holds.h"

#include "router/gate/unheld.h"

namespace warmgate::router {

using journal::Code;
using journal::Ending;
using journal::Verdict;

void Holds::attach(Call& call, Warmer& warmer, size_t length) {
  if (Call* lead = warmer.lead(); lead != nullptr && lead->decision.gate != Verdict::Lead) {
    setVerdict(*lead, Verdict::Lead);
    lead->wake(view_.outbox);
  }
  waits_.enter(call, Code::PrefixHeld);
  warmer.waiters.emplace(call.id, &call);
  ++held_;
  list(call);
  stage::Held& held = call.held();
  held.warmer = warmer.id;
  held.length = length;
  if (warmer.isLeaseRequest()) {
    ++call.gate.lease_requests;
    return;
  }
  const auto* peer = warmer.as<kind::Peer>();
  setVerdict(call, Verdict::Held);
  held.record = {.endpoint = view_.endpoint,
                 .since = view_.clock.now,
                 .warmer = warmer.journalKind(),
                 .warm_id = peer != nullptr ? peer->id : warmer.id,
                 .warmer_call = warmer.sender,
                 .peer_run = peer != nullptr ? peer->run : "",
                 .prefix = call.fingerprint->lastBlockWithin(length).hash,
                 .prefix_tokens = view_.rates.tokensIn(length, &call.prompt())};
  noteUnheld(call, warmer);
}

void Holds::noteUnheld(Call& call, const Warmer& warmer) const {
  const size_t length = call.held().length;
  const PrewarmPolicy policy = view_.policyFor(*call.pool, *call.request);
  const size_t cold = length - std::min(length, strategy_->warmLength(call).value_or(0));
  Hold& record = call.held().record;
  record.unheld =
      unheldOf({call, warmer, view_.clock.now, view_.rates.tokensIn(cold, &call.prompt()),
                strategy_->unseenSince(call, length), view_.status.managesSlots()},
               policy);
  record.written_for = writtenFor(*call.request, length, policy.recipient().rules);
  call.attempt.unheld = call.attempt.unheld.value_or(record.unheld);
}

void Holds::detach(Call& call, Ending ending) {
  Warmer& warmer = warmers_.at(call.held().warmer);
  warmer.waiters.erase(call.id);
  --held_;
  Hold record = std::move(call.held().record);
  record.waited = waits_.leave(call);
  if (warmer.isLeaseRequest()) {
    call.decision.waits[static_cast<size_t>(Code::PrefixHeld)] -= record.waited.count();
    call.decision.lease_wait += record.waited;
    return;
  }
  record.ended = ending;
  call.decision.holds.push_back(std::move(record));
  call.wake(view_.outbox);
}

void Holds::expire(Call& call) {
  detach(call, Ending::TimedOut);
  call.gate.is_closed = true;
  unlist(call);
  letGo(call);
}

void Holds::letPass(Call& call) {
  detach(call, Ending::Abandoned);
  letGo(call);
}

void Holds::onWarm(const std::shared_ptr<const Fingerprint>& prompt, size_t length) {
  if (length < kBlockBytes) {
    return;
  }
  view_.index.recordWarm(*prompt, length, view_.endpoint, view_.clock.now);
  if (held_ > 0) {
    warmed_.push_back(prompt);
  }
}

void Holds::release(Warmer& warmer, Ending ending) {
  constexpr int kMaxFailedWarmers = 2;
  const auto* lead = warmer.as<kind::Lead>();
  warmers_.unlist(warmer);
  warmers_.publishEnd(warmer, ending);
  while (!warmer.waiters.empty()) {
    Call& call = *warmer.waiters.begin()->second;
    const size_t length = call.held().length;
    detach(call, ending);
    letGo(call);
    if (warmer.isLeaseRequest()) {
      continue;
    }
    if (ending != Ending::Answered) {
      call.attempt.warmed_to = 0;
      call.gate.is_closed = ++call.gate.failed_warmers >= kMaxFailedWarmers;
    } else if (lead == nullptr || !lead->until_end) {
      call.attempt.warmed_to = std::max(call.attempt.warmed_to, length);
      call.attempt.warmed_by = warmer.id;
    }
    list(call);
  }
}

void Holds::end(Warmer& warmer, Ending ending) {
  release(warmer, ending);
  warmers_.erase(warmer);
}

void Holds::onAnswered(Warmer& warmer) {
  if (warmer.lead() != nullptr) {
    std::exchange(warmer.as<kind::Lead>()->call, nullptr)->attempt.leads = 0;
  }
  const Duration delay = strategy_->releaseDelay();
  if (delay > Duration::zero() && !std::exchange(warmer.is_settling, true)) {
    warmers_.setTimeout(warmer, delay);
    return;
  }
  onWarm(warmer.prompt().fingerprint(), warmer.length);
  end(warmer, Ending::Answered);
}

void Holds::list(Call& call) {
  if (call.gate.is_closed) {
    unlist(call);
  } else if (!call.gate.position) {
    call.gate.position = waiting_.insert(call.shareable(), call);
  }
}

Call* Holds::takeReleased(const Call* queued) {
  if (released_.empty() || (queued != nullptr && precedes(*queued, *released_.begin()->second))) {
    return nullptr;
  }
  return released_.extract(released_.begin()).mapped();
}

} // namespace warmgate::router
