#include "router/endpoint/provenance_tracer.h"

#include <algorithm>

namespace warmgate::router {
namespace {

using journal::MissCause;
using Part = Provenance::Part;

// Only a lifetime that is published or configured. Earlier calls are taken to have had its markers.
std::optional<Duration> lifetimeAt(const Endpoint& endpoint, const Call& call) {
  if (!endpoint.status.profile().isHosted()) {
    return endpoint.status.settings().cache.lifetime;
  }
  const ModelRules rules = endpoint.view.rulesOf(*call.pool, *call.request);
  const std::vector<Breakpoint>& breakpoints = call.request->breakpoints;
  return rules.at_breakpoints && !breakpoints.empty() ? lifetimeOf(breakpoints.back().marker, rules)
                                                      : rules.lifetime;
}

// Absent if it should still be there.
std::optional<MissCause> lossAt(const Endpoint& endpoint, MonoTime last_used,
                                std::optional<Duration> lifetime) {
  if (last_used <= endpoint.cache.clearedAt()) {
    return MissCause::Restarted;
  }
  if (lifetime && last_used + *lifetime <= endpoint.view.clock.now) {
    return MissCause::Lapsed;
  }
  return last_used <= endpoint.cache.horizon() && !endpoint.status.managesSlots()
             ? std::optional(MissCause::Evicted)
             : std::nullopt;
}

Part lostPart(size_t end, MissCause cause, const Endpoint& endpoint, MonoTime last_used) {
  return {end, cause, false, endpoint.cache.depthOf(last_used),
          endpoint.view.clock.now - last_used};
}

// Neighbours with the same cause and much the same age are one part.
void addPart(Provenance& provenance, const Part& part) {
  if (part.end <= provenance.seen()) {
    return;
  }
  if (provenance.count > 0) {
    const Part& last = provenance.parts[provenance.count - 1];
    const size_t start = provenance.count > 1 ? provenance.parts[provenance.count - 2].end : 0;
    const bool is_alike = last.if_missed == part.if_missed && 8 * last.idle >= 7 * part.idle;
    if (is_alike || last.end - start < kBlockBytes || provenance.count == provenance.parts.size()) {
      --provenance.count;
    }
  }
  provenance.parts[provenance.count++] = part;
}

// Splits the part that holds `position`, and changes all that follow.
void changeFrom(Provenance& provenance, size_t position, const auto& change) {
  const Provenance before = provenance;
  provenance.count = 0;
  for (Part part : before.known()) {
    const size_t end = std::exchange(part.end, std::min(part.end, position));
    addPart(provenance, part);
    part.end = end;
    change(part);
    addPart(provenance, part);
  }
}

// How far the entries of earlier calls can have reached. A conversation has marked each turn's end.
size_t lastEntryOf(const Call& call, size_t marked) {
  const Provenance& provenance = call.decision.provenance;
  const size_t seen = provenance.seen();
  if (provenance.is_turn || seen >= marked) {
    return std::min(seen, marked);
  }
  size_t last = 0;
  for (const Breakpoint& breakpoint : call.request->breakpoints) {
    last = breakpoint.position <= seen ? breakpoint.position : last;
  }
  for (const Piece& piece : call.prompt().pieces()) {
    const bool begins_a_reply = piece.kind == Piece::Kind::MessageStart &&
                                piece.message > call.request->scan.system_messages;
    last = begins_a_reply && piece.start <= seen ? std::max(last, piece.start) : last;
  }
  return last;
}

} // namespace

void traceProvenance(Call& call, const PrefixIndex::Path& path, size_t held,
                     const Endpoint& endpoint, const Endpoints& all) {
  Provenance& provenance = call.decision.provenance;
  provenance.length = call.length();
  provenance.least_missed = call.min_shared;
  provenance.lineage = path.session(*call.fingerprint);
  provenance.is_turn = path.earlierTurn(call.length()).has_value();
  const std::optional<Duration> lifetime = lifetimeAt(endpoint, call);
  provenance.lifetime = endpoint.status.profile().isHosted() ? lifetime : std::nullopt;
  for (size_t index = 0; index < path.parts(); ++index) {
    const auto [end, here, last] = path.part(index, endpoint.id);
    if (last == nullptr) {
      return;
    }
    if (end < kBlockBytes) {
      continue;
    }
    if (here != nullptr && !lossAt(endpoint, here->lastUsed(), lifetime)) {
      const bool is_warm =
          here->is_doubted ||
          (here->warm_at != MonoTime::min() &&
           lossAt(endpoint, here->warm_at, lifetime).value_or(MissCause::Evicted) ==
               MissCause::Evicted);
      Part part = lostPart(endpoint.status.managesSlots() ? std::min(end, held) : end,
                           is_warm ? MissCause::Unexplained : MissCause::Concurrent, endpoint,
                           here->lastUsed());
      part.is_believed = is_warm;
      addPart(provenance, part);
    }
    if (end <= provenance.seen()) {
      continue;
    }
    const Endpoint* holder = all.find(last->endpoint);
    if (holder == nullptr || holder->status.isRetired()) {
      addPart(provenance, {end, MissCause::Restarted});
      continue;
    }
    const auto loss = lossAt(*holder, last->lastUsed(), lifetimeAt(*holder, call));
    const bool is_elsewhere =
        (holder != &endpoint && !loss &&
         (!holder->status.managesSlots() || holder->tracker.cachedOf(call, path) >= end));
    addPart(provenance,
            lostPart(end, is_elsewhere ? MissCause::Elsewhere : loss.value_or(MissCause::Evicted),
                     *holder, last->lastUsed()));
  }
}

void completeProvenance(Call& call, const Endpoint& endpoint, const ModelRules& rules) {
  Provenance& provenance = call.decision.provenance;
  const Attempt& attempt = call.attempt;
  if (provenance.length == 0) {
    return;
  }
  provenance.expected_hit = attempt.cache_use.read;
  const std::optional<size_t> capacity =
      endpoint.status.managesSlots() ? std::nullopt : endpoint.cache.capacity();
  provenance.cache_tokens =
      capacity ? std::optional<size_t>(endpoint.rates.tokensIn(*capacity)) : std::nullopt;
  const size_t while_waiting =
      attempt.assigned_at < attempt.sent_at ? endpoint.cache.depthOf(attempt.assigned_at) : 0;
  for (Part& part : provenance.known()) {
    part.depth += while_waiting;
    if (part.if_missed == MissCause::Concurrent && part.end <= attempt.warmed_to) {
      part = {part.end, MissCause::Unexplained, true};
    }
    // The model of the cache is too coarse to be sure of what lies near its end.
    const bool may_be_full = capacity ? 2 * (part.depth + part.end) > *capacity : part.depth > 0;
    if (part.is_believed && may_be_full && !provenance.lifetime &&
        !endpoint.status.managesSlots()) {
      part.if_missed = MissCause::Evicted;
    }
  }
  if (endpoint.status.managesSlots()) {
    // Another slot has the rest, and is busy.
    changeFrom(provenance, attempt.expected_warm, [](Part& part) {
      part = part.is_believed ? Part{part.end, MissCause::Concurrent} : part;
    });
  } else if (rules.at_breakpoints) {
    const size_t marked =
        std::max(call.request->breakpoints.empty() ? 0 : call.request->breakpoints.back().position,
                 call.decision.rewrite.mark.value_or(0));
    changeFrom(provenance, attempt.at_breakpoints ? attempt.cache_use.read : marked,
               [](Part& part) {
                 part = part.is_believed ? Part{part.end, MissCause::Unmarked} : part;
               });
    provenance.is_marked_too_late = marked > provenance.seen();
    changeFrom(provenance,
               std::max(lastEntryOf(call, marked),
                        attempt.at_breakpoints ? std::min(attempt.cache_use.read, marked) : 0),
               [](Part& part) {
                 part = {part.end, MissCause::Unmarked};
               });
  }
}

} // namespace warmgate::router
