#include "router/placement/scheduler.h"

#include <algorithm>
#include <array>

#include "router/placement/form_policy.h"

namespace warmgate::router {
namespace {

using journal::Code;

constexpr Duration kReviewInterval = std::chrono::milliseconds(500);
constexpr size_t kCallsLookedAt = 16; // In each queue.
constexpr size_t kQueuesLookedAt = 16;

} // namespace

bool Scheduler::useForm(Call& call, const std::optional<Form>& form) {
  call.decision.form = form;
  if (form == call.forms.in_use) {
    return true;
  }
  if (call.forms.find(form) != nullptr) {
    call.takeForm(form);
    return true;
  }
  call.become<stage::Translating>();
  call.decision.action = Decision::Action::Translate;
  call.wake(outbox_);
  return false;
}

bool Scheduler::prepare(Call& call) {
  chooseFormForMembers(call, endpoints_);
  return call.forms.isImpossible(call.forms.for_members) || useForm(call, call.forms.for_members);
}

void Scheduler::onTranslated(Call& call) {
  const std::optional<EndpointId> id = std::exchange(call.forms.bound_for, {});
  if (id && call.pool->fallback(*id) != nullptr && servesInSomeForm(endpoints_[*id], call) &&
      endpoints_[*id].status.takesCalls()) {
    admit(call, endpoints_[*id]);
  } else {
    place(call);
  }
}

void Scheduler::place(Call& call) {
  if (!prepare(call)) {
    return;
  }
  // A fallback is for outages, and must not be paid for calls that the route's own cannot take.
  const bool is_impossible = call.forms.isImpossible(call.forms.for_members);
  const bool is_refused =
      is_impossible && std::ranges::any_of(call.pool->members(), [this](EndpointId id) {
        return endpoints_[id].status.takesCalls();
      });
  if (const auto endpoint = is_refused ? fail(Code::InvalidRequest) : placement_.choose(call)) {
    admit(call, **endpoint);
  } else if (is_impossible) {
    call.decision.form = call.forms.for_members;
    admission_.refuse(call, Code::InvalidRequest);
  } else {
    admission_.refuse(call, endpoint.error());
  }
}

void Scheduler::admit(Call& call, Endpoint& endpoint) {
  if (!useForm(call, formAt(endpoint, call))) {
    call.forms.bound_for = endpoint.id;
    return;
  }
  const bool had_place = call.has_place;
  Placement::passFallbacks(call, endpoint.id);
  admission_.assign(endpoint, call);
  admission_.admit(endpoint, call);
  if (!had_place) {
    displaceFor(call);
  }
  admission_.advance(endpoint);
  scheduleReview();
}

void Scheduler::retry(Call& call, Endpoint& endpoint) {
  if (call.retries.failed_at.size() < 2 || !waits_.canQueue(call) ||
      queueTimeLeft(call, clock_.now) <= Duration::zero()) {
    admit(call, endpoint);
    return;
  }
  Placement::passFallbacks(call, endpoint.id);
  admission_.assign(endpoint, call);
  admission_.backOff(endpoint, call);
  displaceFor(call);
}

void Scheduler::displaceFor(const Call& call) {
  while (Call* last = waits_.displacedBy(call)) {
    Endpoint& endpoint = endpoints_[last->endpoint()];
    const bool was_held = last->is<stage::Held>();
    was_held ? endpoint.gate.onHeldCallGone(*last, false) : admission_.dequeue(endpoint, *last);
    if (was_held && admission_.canSendNow(endpoint, *last)) {
      last->gate.is_closed = true;
      admission_.admit(endpoint, *last);
    } else {
      admission_.refuse(endpoint, *last,
                        last->qos.priority < call.qos.priority ? Code::Displaced
                                                               : endpoint.refusalWhenFull());
    }
    if (was_held) {
      admission_.advance(endpoint); // Its pre-warm may have given back a permit.
    }
  }
}

void Scheduler::onDeadline(Call& call, Endpoint& endpoint) {
  if (call.is<stage::Held>()) {
    endpoint.gate.onHoldExpired(call);
    return;
  }
  const Code reason = call.wait()->reason;
  admission_.dequeue(endpoint, call);
  if (reason == Code::RetryBackoff) {
    admission_.unassign(endpoint, call);
    place(call);
  } else if (queueTimeLeft(call, clock_.now) <= Duration::zero()) {
    admission_.refuse(endpoint, call, Code::QueueTimeout);
  } else if (sloTimeLeft(call, clock_.now).value_or(Duration::max()) <= Duration::zero()) {
    // A wait that an outage caused is reported as the outage, and not as a missed `slo`.
    admission_.refuse(endpoint, call,
                      pairing_.canServe(endpoint, call) ? Code::SloUnreachable : reason);
  } else if (Endpoint* spare = placement_.takeOverflow(call)) {
    admission_.unassign(endpoint, call);
    admit(call, *spare);
  } else {
    admission_.admit(endpoint, call);
  }
}

void Scheduler::settle(Endpoint& concerned) {
  std::vector<EndpointId> changed = std::exchange(endpoints_.displacing, {});
  if (!changed.empty()) {
    // Calls that wait for any endpoint to come up may now have one, or may have lost their decoder.
    std::ranges::copy_if(endpoints_.crowded, std::back_inserter(changed), [this](EndpointId id) {
      return !endpoints_[id].status.takesCalls() ||
             endpoints_[id].status.role() == config::Role::Prefill;
    });
  }
  // All are unassigned first, or placing one could send out another where it no longer belongs.
  std::vector<Call*> displaced;
  for (const EndpointId id : changed) {
    std::ranges::copy(admission_.takeDisplaced(endpoints_[id]), std::back_inserter(displaced));
    admission_.advance(endpoints_[id]);
  }
  admission_.advance(concerned);
  std::ranges::sort(displaced,
                    [](const Call* call, const Call* other) { return precedes(*call, *other); });
  for (Call* call : displaced) {
    place(*call);
  }
  if (concerned.status.role() != config::Role::Prefill) {
    offerDecoders();
  }
  fill(concerned);
  scheduleReview();
}

void Scheduler::offerDecoders() {
  if (!endpoints_.have_had_roles) {
    return;
  }
  std::vector<std::pair<const Call*, Endpoint*>> waiting;
  for (const EndpointId id : endpoints_.crowded) {
    if (Endpoint& endpoint = endpoints_[id]; endpoint.status.role() == config::Role::Prefill) {
      waiting.emplace_back(endpoint.queue.next(clock_.now), &endpoint);
    }
  }
  std::ranges::sort(waiting, [](const auto& one, const auto& other) {
    return precedes(*one.first, *other.first);
  });
  for (const auto& [call, endpoint] : waiting) {
    admission_.advance(*endpoint);
  }
}

void Scheduler::fill(Endpoint& spare) {
  // A call that moves may be held there and take no permit, so the moves need a bound of their own.
  for (size_t moves = 0;
       moves < kCallsLookedAt * std::min(endpoints_.crowded.size(), kQueuesLookedAt); ++moves) {
    Call* call = spare.hasSparePermit() && spare.isFit() && !spare.warmup.isWarming()
                     ? bestToMove(spare)
                     : nullptr;
    if (call == nullptr) {
      return;
    }
    Endpoint& from = endpoints_[call->endpoint()];
    admission_.dequeue(from, *call);
    admission_.unassign(from, *call);
    ++counters_.moves;
    admit(*call, spare);
  }
}

Call* Scheduler::bestToMove(Endpoint& spare) {
  const std::set<EndpointId>& crowded = endpoints_.crowded;
  Call* best = nullptr;
  for (size_t looked = 0; looked < std::min(crowded.size(), kQueuesLookedAt); ++looked) {
    const auto next = crowded.upper_bound(last_looked_at_);
    last_looked_at_ = next != crowded.end() ? *next : *crowded.begin();
    Endpoint& from = endpoints_[last_looked_at_];
    if (std::ranges::none_of(from.queued_by_pool, [&spare](const auto& queued) {
          return queued.first->isMember(spare.id);
        })) {
      continue; // Another route's queue must not slow this one's calls.
    }
    const FairQueue& queue = from.queue;
    // Those at the front deserve it most, and those at the back have most to gain.
    Call* call = firstToGain(queue.front(clock_.now, kCallsLookedAt), 0, from, spare);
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
    const CostModel costs = placement_.costsOf(*call, both);
    const Estimate here = costs.staying(from, place);
    const Estimate there = costs.at(spare);
    const bool would_expire =
        here.ttft > static_cast<double>(queueTimeLeft(*call, clock_.now).count());
    const bool is_worth_its_cost = would_expire || call->route().policy != config::Policy::Prefix ||
                                   there.cost() < here.cost();
    if (isClearlyBelow(there.ttft, here.ttft) && is_worth_its_cost) {
      return call;
    }
  }
  return nullptr;
}

void Scheduler::reviewQueues() {
  review_.reset();
  offerDecoders();
  for (Endpoint* endpoint : endpoints_.all()) {
    fill(*endpoint);
  }
  scheduleReview();
}

void Scheduler::scheduleReview() {
  if (endpoints_.crowded.empty()) {
    review_.reset();
  } else if (!review_) {
    review_.emplace(timers_, Deadline{clock_.now + kReviewInterval, Deadline::Of::Queues});
  }
}

} // namespace warmgate::router
