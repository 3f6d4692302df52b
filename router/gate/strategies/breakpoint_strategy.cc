#include "router/gate/strategies/breakpoint_strategy.h"

#include <algorithm>
#include <ranges>

namespace warmgate::router {
namespace {

using journal::Verdict;

constexpr size_t kMaxPiecesBack = 16;

bool mayMark(const Call& call, size_t position) {
  return call.route().prewarm.mark && call.isGated() && call.request->canAddMarker(position);
}

// The deepest of the writer's breakpoints within `common` at which the reader can read.
size_t deepestBetween(const Request& writer, const Request& reader, size_t common) {
  size_t deepest = 0;
  for (const Breakpoint& breakpoint : writer.breakpoints) {
    if (breakpoint.position <= common && reader.canReadAt(breakpoint.position)) {
      deepest = breakpoint.position;
    }
  }
  return deepest;
}

// The deepest entry of `writer` within `common` that the call could read, if need be by our marker.
size_t usableOf(const Request& writer, std::optional<size_t> mark, size_t common,
                const Call& call) {
  const auto is_usable = [&](size_t position) {
    return position <= common && (call.request->canReadAt(position) || mayMark(call, position));
  };
  size_t deepest = mark && is_usable(*mark) ? *mark : 0;
  for (const Breakpoint& breakpoint : writer.breakpoints) {
    if (breakpoint.position > deepest && is_usable(breakpoint.position)) {
      deepest = breakpoint.position;
    }
  }
  return deepest;
}

// OpenAI's implicit mode reads at the ends of earlier messages, though it writes at none of them.
// A pre-warm that writes there serves sharers just as they are.
size_t implicitMeetingPoint(const Request& request, ColdCalls::Match sharer, size_t declared) {
  if (request.dialect().isAnthropic()) {
    return 0;
  }
  size_t tried = 0;
  for (const Piece& piece : std::views::reverse(request.read().pieces())) {
    const size_t end = piece.end();
    if (end > std::max(sharer.common, declared)) {
      continue;
    }
    if (request.canReadAt(end) && request.canAddMarker(end) &&
        (end <= declared || sharer.owner->request->canReadAt(end))) {
      return end;
    }
    if (++tried == kMaxPiecesBack) {
      break;
    }
  }
  return 0;
}

} // namespace

BreakpointStrategy::WarmStart BreakpointStrategy::warmStartOf(const Call& call) const {
  if (call.request->breakpoints.empty() && !call.route().prewarm.mark) {
    return {};
  }
  std::optional<size_t> mark;
  const auto can_read = [&](const CacheEntries::Entry& entry) {
    mark = entry.split;
    if (mark != entry.position && !call.request->canReadAt(entry.position)) {
      if (mark) {
        return false; // The call would need two markers of ours.
      }
      mark = entry.position;
    }
    return !mark || mayMark(call, *mark);
  };
  const auto found = entries_.find(call.prompt(), view_.clock.now, can_read);
  return found ? WarmStart{found->entry.position, found->key, mark} : WarmStart();
}

Leases::Match BreakpointStrategy::peerOf(const Call& call, PeerEvent::Role role) const {
  const auto [lease, common] = view_.leases.ofPeer(call, view_.endpoint, role);
  if (lease == nullptr) {
    return {};
  }
  size_t usable = 0;
  for (const size_t position : lease->began.breakpoints) {
    usable = position <= common && call.request->canReadAt(position) ? std::max(usable, position)
                                                                     : usable;
  }
  return {lease, usable};
}

Plan BreakpointStrategy::plan(const Call& call, const Sharers& sharers) const {
  const size_t warm = warmLength(call);
  const Plan pass = Plan::pass(warm > 0 ? Verdict::Warm : Verdict::Lone);
  if (call.request->shareable < warm + call.min_shared) {
    return pass;
  }
  const size_t floor = std::max(warm + call.min_shared, sharers.shortest);
  const Patience patience(call, warm, view_);
  const std::optional<Plan> wait = planWait(call, sharers, floor, patience);
  return wait ? *wait : planPrewarm(call, sharers, floor, patience).value_or(pass);
}

std::optional<Plan> BreakpointStrategy::planWait(const Call& call, const Sharers& sharers,
                                                 size_t floor, const Patience& patience) const {
  const auto among_calls = [&](const PromptSet<Call>& calls) {
    return calls.mostUsable(call.shareable(), floor, [&](const Call& other, size_t common) {
      const bool is_allowed = other.attempt.shows_prefill
                                  ? patience.allows(other)
                                  : patience.endsSoon(other.length(), other.attempt.sent_at);
      return is_allowed ? usableOf(*other.request, std::nullopt, common, call) : 0;
    });
  };
  const auto warmer = sharers.warmers.joinable().mostUsable(
      call.shareable(), floor, [&](const Warmer& other, size_t common) {
        return patience.allows(other) ? usableOf(*other.request, other.mark(), common, call) : 0;
      });
  if (const auto wait = planWaitForWarmer(call, peerOf(call, PeerEvent::Role::Warmer),
                                          among_calls(cold_.streamed()), warmer, floor, patience)) {
    return wait;
  }
  const auto unstreamed = among_calls(cold_.unstreamed());
  if (unstreamed.common >= floor) {
    return planTimedWait(call, unstreamed, view_);
  }
  const Leases::Match unseen = peerOf(call, PeerEvent::Role::Unseen);
  return unseen.common >= floor ? planTimedWait(call, unseen, view_) : std::nullopt;
}

std::optional<Plan> BreakpointStrategy::planPrewarm(const Call& call, const Sharers& sharers,
                                                    size_t floor, const Patience& patience) const {
  const Request& request = *call.request;
  const auto sharer = std::ranges::max({sharers.waiter, cold_.streamed().nearest(call.shareable()),
                                        cold_.unstreamed().nearest(call.shareable())},
                                       {}, &ColdCalls::Match::common);
  // A pre-warm copies only this call's markers, so it must end at one of them, not at a peer's.
  const size_t carried = std::max(
      sharer.owner != nullptr ? deepestBetween(request, *sharer.owner->request, sharer.common) : 0,
      deepestBetween(request, request, peerOf(call, PeerEvent::Role::Unseen).common));
  const size_t declared = deepestBetween(request, request, sharers.declared);

  size_t mark = implicitMeetingPoint(request, sharer, sharers.declared);
  if (call.route().prewarm.mark) {
    const auto place = [&](size_t shared) {
      return placeForMarker(shared, call.prompt(), request.scan.layout);
    };
    const size_t added =
        std::max(place(sharer.common),
                 mayMark(call, sharers.declared) ? sharers.declared : place(sharers.declared));
    mark = mark < floor || added >= mark + call.min_shared ? added : mark;
  }
  if (const size_t own = std::max(carried, declared);
      mark >= (own >= floor ? own + call.min_shared : floor)) {
    return Plan{step::Prewarm{mark}, mark};
  }
  // A streamed call needs no pre-warm: once it is sent, its sharers follow it. But if one lead has
  // stayed silent, so would the next.
  const auto lead = cold_.streamed().nearest(call.shareable());
  const bool can_lead = request.scan.stream &&
                        (lead.common < floor || patience.timeLeft(*lead.owner) > Duration::zero());
  if (const size_t wanted = std::max(declared, can_lead ? 0 : carried); wanted >= floor) {
    return Plan{step::Prewarm{}, wanted};
  }
  if (carried < floor && std::max(sharer.common, sharers.declared) >= floor) {
    return Plan::pass(Verdict::NoBreakpoint);
  }
  return std::nullopt;
}

void BreakpointStrategy::onCallSent(Call& call) {
  const WarmStart start = warmStartOf(call);
  call.attempt.expected_warm = start.length;
  call.attempt.expected_entry = start.entry;
  call.decision.rewrite.mark = start.mark;
  if (call.length() >= start.length + call.min_shared) {
    cold_.insert(call);
  }
}

void BreakpointStrategy::onCallPrefilled(Call& call, const ModelRules& rules,
                                         Duration release_delay) {
  if (call.attempt.cold_position && call.request->scan.stream) {
    view_.rates.learnPrefill(call.length() - call.attempt.expected_warm,
                             view_.clock.now - call.attempt.sent_at);
  }
  cold_.erase(call);
  record({*call.request, call.length(), call.decision.rewrite.mark, call.attempt.sent_at}, rules,
         release_delay);
  if (!call.attempt.expected_entry) {
    return;
  }
  entries_.touch(*call.attempt.expected_entry, call.attempt.sent_at);
  // A call that marks the entry's own end puts it back if it is gone.
  if (call.decision.rewrite.mark == call.attempt.expected_warm ||
      std::ranges::count(call.request->breakpoints, call.attempt.expected_warm,
                         &Breakpoint::position) > 0) {
    call.attempt.expected_entry.reset();
  }
}

void BreakpointStrategy::onCallGone(Call& call, const Reply* reply) {
  cold_.erase(call);
  const std::optional<size_t> cached =
      reply != nullptr ? cachedBytes(call, reply->cost.usage) : std::nullopt;
  if (call.attempt.expected_entry && cached && *cached < call.attempt.expected_warm / 2) {
    entries_.erase(*call.attempt.expected_entry);
  }
}

void BreakpointStrategy::onPrewarmAnswered(const Warmer& prewarm, const ModelRules& rules,
                                           Duration release_delay) {
  record({*prewarm.request, prewarm.length, prewarm.mark(), prewarm.started_at}, rules,
         release_delay);
}

void BreakpointStrategy::record(const Writes& writes, const ModelRules& rules,
                                Duration release_delay) {
  const Prompt& prompt = writes.request.read();
  std::vector<Breakpoint> breakpoints = writes.request.breakpoints;
  std::optional<size_t> split;
  if (writes.mark) {
    breakpoints.push_back({*writes.mark, writes.request.scan.layout.least_lifetime});
    split = prompt.pieceAt(*writes.mark - 1).end() > *writes.mark ? writes.mark : std::nullopt;
  }
  const size_t shortest = view_.rates.bytesOf(rules.min_tokens, &prompt);
  for (const auto& [position, marker] : breakpoints) {
    if (position >= shortest && position <= writes.length) {
      entries_.record(prompt,
                      {position, split <= position ? split : std::nullopt,
                       lifetimeOf(marker, rules), writes.sent_at, view_.clock.now + release_delay});
    }
  }
}

std::optional<Renewable> BreakpointStrategy::renewableOf(const Call& answered,
                                                         const ModelRules& rules) {
  const std::optional<size_t> mark = answered.decision.rewrite.mark;
  Breakpoint deepest{mark.value_or(0), answered.request->scan.layout.least_lifetime};
  for (const Breakpoint& own : answered.request->breakpoints) {
    if (own.position > deepest.position && own.position <= answered.request->shareable) {
      deepest = own;
    }
  }
  return Renewable{deepest.position, mark, lifetimeOf(deepest.marker, rules)};
}

} // namespace warmgate::router
