#include "router/placement/scheduler.h"

#include <algorithm>
#include <array>

#include "router/endpoint/pairing.h"

namespace warmgate::router {
namespace {

using journal::Code;

constexpr Duration kReviewInterval = std::chrono::milliseconds(500);
constexpr size_t kCallsLookedAt = 16; // In each queue.
constexpr size_t kQueuesLookedAt = 16;

} // namespace

void Scheduler::place(Call& call) {
  if (const auto endpoint = placement_.choose(call)) {
    admit(call, **endpoint);
  } else {
    room_.freePlace(call);
    context_.refuse(call, endpoint.error());
  }
}

void Scheduler::admit(Call& call, Endpoint& endpoint) {
  const bool had_place = call.has_place;
  Placement::passFallbacks(call, endpoint);
  endpoint.assign(call);
  endpoint.admit(call);
  if (!had_place) {
    displaceFor(call);
  }
  endpoint.advance();
  scheduleReview();
}

void Scheduler::retry(Call& call, Endpoint& endpoint) {
  if (call.failed_at.size() < 2 || !room_.canQueue(call) ||
      queueTimeLeft(call, context_.now) <= Duration::zero()) {
    admit(call, endpoint);
    return;
  }
  Placement::passFallbacks(call, endpoint);
  endpoint.assign(call);
  endpoint.rest(call);
  displaceFor(call);
}

void Scheduler::displaceFor(const Call& call) {
  if (Call* last = room_.displacedBy(call)) {
    Endpoint& endpoint = fleet_[last->decision.endpoint.value_or(0)];
    endpoint.dequeue(*last);
    endpoint.refuse(*last, last->qos.priority < call.qos.priority ? Code::Displaced
                                                                      : endpoint.refusalWhenFull());
  }
}

void Scheduler::onDeadline(Call& call, Endpoint& endpoint) {
  if (call.stage == Call::Stage::Held) {
    endpoint.gate().onHoldExpired(call);
    return;
  }
  const bool rested = call.stage == Call::Stage::Resting;
  endpoint.dequeue(call);
  if (rested) {
    endpoint.unassign(call);
    place(call);
  } else if (queueTimeLeft(call, context_.now) <= Duration::zero()) {
    endpoint.refuse(call, Code::QueueTimeout);
  } else if (sloTimeLeft(call, context_.now).value_or(Duration::max()) <= Duration::zero()) {
    // An outage must not pass for overload.
    endpoint.refuse(call, endpoint.canServe(call) ? Code::SloUnreachable : call.wait_reason);
  } else if (Endpoint* spare = placement_.takeOverflow(call)) {
    endpoint.unassign(call);
    admit(call, *spare);
  } else {
    endpoint.admit(call);
  }
}

void Scheduler::settle(Endpoint& concerned) {
  std::vector<EndpointId> changed = std::exchange(context_.displacing, {});
  if (!changed.empty()) {
    // Calls that wait for any endpoint to come up may now have one, or may have lost their decoder.
    std::ranges::copy_if(context_.crowded, std::back_inserter(changed), [this](EndpointId id) {
      return !fleet_[id].takesCalls() || fleet_[id].role() == config::Role::Prefill;
    });
  }
  // All are made loose first, or placing one could send out another where it no longer belongs.
  std::vector<Call*> displaced;
  for (const EndpointId id : changed) {
    std::ranges::copy(fleet_[id].takeDisplaced(), std::back_inserter(displaced));
    fleet_[id].advance();
  }
  concerned.advance();
  std::ranges::sort(displaced,
                    [](const Call* call, const Call* other) { return precedes(*call, *other); });
  for (Call* call : displaced) {
    place(*call);
  }
  if (concerned.role() != config::Role::Prefill) {
    context_.decoders->offerRoom();
  }
  fill(concerned);
  scheduleReview();
}

void Scheduler::fill(Endpoint& spare) {
  // A call that moves may be held there and take no permit, so the moves need a bound of their own.
  for (size_t moves = 0;
       moves < kCallsLookedAt * std::min(context_.crowded.size(), kQueuesLookedAt); ++moves) {
    Call* call =
        spare.hasSparePermit() && spare.isFit() && !spare.isWarming() ? bestToMove(spare) : nullptr;
    if (call == nullptr) {
      return;
    }
    Endpoint& from = fleet_[call->decision.endpoint.value_or(0)];
    from.dequeue(*call);
    from.unassign(*call);
    ++context_.counters.moves;
    admit(*call, spare);
  }
}

Call* Scheduler::bestToMove(Endpoint& spare) {
  const std::set<EndpointId>& crowded = context_.crowded;
  Call* best = nullptr;
  for (size_t looked = 0; looked < std::min(crowded.size(), kQueuesLookedAt); ++looked) {
    const auto next = crowded.upper_bound(last_looked_at_);
    last_looked_at_ = next != crowded.end() ? *next : *crowded.begin();
    Endpoint& from = fleet_[last_looked_at_];
    const FairQueue& queue = from.queue();
    // Those at the front deserve it most, and those at the back have most to gain.
    Call* call = firstToGain(queue.front(context_.now, kCallsLookedAt), 0, from, spare);
    if (call == nullptr && queue.size() > kCallsLookedAt) {
      const std::vector<Call*> back = queue.back(kCallsLookedAt);
      call = firstToGain(back, queue.size() - back.size(), from, spare);
    }
    best = call != nullptr && (best == nullptr || precedes(*call, *best)) ? call : best;
  }
  return best;
}

Call* Scheduler::firstToGain(const std::vector<Call*>& calls, size_t ahead, Endpoint& from,
                              Endpoint& spare) const {
  const std::array both{&from, &spare};
  for (Call* call : calls) {
    const size_t place = ahead++;
    if (!placement_.canMoveTo(spare, *call)) {
      continue;
    }
    const CostModel costs(*call, both, context_);
    const Estimate here = costs.staying(from, place);
    const Estimate there = costs.at(spare);
    const bool would_expire =
        here.ttft > static_cast<double>(queueTimeLeft(*call, context_.now).count());
    const bool is_worth_the_harm =
        would_expire || call->route->policy != config::Policy::Prefix || there.cost() < here.cost();
    if (isClearlyBelow(there.ttft, here.ttft) && is_worth_the_harm) {
      return call;
    }
  }
  return nullptr;
}

void Scheduler::reviewQueues() {
  context_.deadlines.erase({review_at_.value_or(MonoTime()), Deadline::Of::Queues});
  review_at_.reset();
  context_.decoders->offerRoom();
  for (Endpoint* endpoint : fleet_.all()) {
    fill(*endpoint);
  }
  scheduleReview();
}

void Scheduler::scheduleReview() {
  if (context_.crowded.empty() && review_at_) {
    context_.deadlines.erase({*review_at_, Deadline::Of::Queues});
    review_at_.reset();
  } else if (!context_.crowded.empty() && !review_at_) {
    review_at_ = context_.now + kReviewInterval;
    context_.deadlines.insert({*review_at_, Deadline::Of::Queues});
  }
}

} // namespace warmgate::router
