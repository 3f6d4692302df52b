#include "router/warmup/renewals.h"

#include <algorithm>

namespace warmgate::router {
namespace {

Duration periodOf(Duration lifetime) {
  return std::max(lifetime - lifetime / 10, Duration(1));
}

} // namespace

void Renewals::add(const Call& answered, const Renewable& entry, double gain) {
  const Prefix prefix{&answered.prompt(), answered.prompt().cutAt(entry.length)};
  if (prefix.length < answered.min_shared) {
    return;
  }
  returns_.onUsed(*answered.fingerprint, answered.decision.provenance.seen(), answered.min_shared,
                  answered.attempt.sent_at);
  for (auto old = by_prompt_.nearest(prefix);
       old.owner != nullptr && old.common + answered.min_shared > old.owner->order.length;
       old = by_prompt_.nearest(prefix)) {
    if (old.owner->used_at + old.owner->lifetime > answered.attempt.sent_at + entry.lifetime) {
      return; // A call that was sent later has answered sooner.
    }
    take({old.owner->due, old.owner->order.sender});
  }
  const size_t bytes = answered.request->body.size();
  while (!pending_.empty() && budget_.used + bytes > budget_.limit) {
    take(pending_.begin()->first);
  }
  if (budget_.used + bytes > budget_.limit) {
    return;
  }
  schedule({{journal::PrewarmCause::Renew, answered.pool, answered.request, prefix.length,
             entry.mark, answered.id, answered.worker},
            answered.attempt.sent_at,
            entry.lifetime,
            answered.min_shared,
            gain},
           answered.attempt.sent_at);
}

void Renewals::schedule(Renewal renewal, MonoTime refreshed_at) {
  budget_.used += renewal.order.request->body.size();
  renewal.due = refreshed_at + periodOf(renewal.lifetime);
  const Key key{renewal.due, renewal.order.sender};
  Renewal& added = pending_[key] = std::move(renewal);
  added.position = by_prompt_.insert(added.order.prefix(), added);
}

// A renewal reads the whole prefix, but saves only the part that other prompts do not keep warm.
bool Renewals::pays(const Renewal& renewal) const {
  constexpr double kLeastFirstGain = 2; // As if half of all prefixes came back.
  const Request& request = *renewal.order.request;
  const PrefixIndex::Path path = view_.index.pathOf(*request.read().fingerprint());
  const MonoTime lately = view_.clock.now - renewal.lifetime / 2;
  const size_t used = std::max(path.usedAfter(view_.endpoint, lately).length,
                               path.warmAfter(view_.endpoint, lately).length);
  size_t shared = view_.rulesOf(*renewal.order.pool, request).at_breakpoints ? 0 : used;
  for (const Breakpoint& breakpoint : request.breakpoints) {
    shared = breakpoint.position <= used ? std::max(shared, breakpoint.position) : shared;
  }
  const size_t length = renewal.order.length;
  const double gain = renewal.gain * static_cast<double>(length - std::min(shared, length)) /
                      static_cast<double>(length);
  return renewal.sent == 1 ? 2 * shared < length || gain > kLeastFirstGain
                           : returns_.isWorthRenewing(renewal.sent, gain);
}

std::optional<MonoTime> Renewals::nextDue() const {
  return pending_.empty() ? std::nullopt : std::optional(pending_.begin()->first.first);
}

std::optional<BackgroundPrewarm> Renewals::takeDue(bool can_send) {
  while (view_.clock.hasReached(nextDue())) {
    Renewal due = take(pending_.begin()->first);
    const Duration period = periodOf(due.lifetime);
    if (due.sent++ == 0) {
      returns_.onIdle(*due.order.request->read().fingerprint(), due.order.length, due.slack, period,
                      view_.clock.now);
    }
    if (can_send && view_.clock.now < due.due - period + due.lifetime && pays(due)) {
      BackgroundPrewarm order = due.order;
      schedule(std::move(due), view_.clock.now);
      return order;
    }
  }
  return std::nullopt;
}

void Renewals::cancel(CallId sender) {
  const auto found =
      std::ranges::find(pending_, sender, [](const auto& entry) { return entry.first.second; });
  if (found != pending_.end()) {
    take(found->first);
  }
}

void Renewals::clear() {
  while (!pending_.empty()) {
    take(pending_.begin()->first);
  }
}

Renewals::Renewal Renewals::take(Key key) {
  Renewal renewal = std::move(pending_.extract(key).mapped());
  by_prompt_.erase(renewal.position);
  budget_.used -= renewal.order.request->body.size();
  return renewal;
}

} // namespace warmgate::router
