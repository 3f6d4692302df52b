#include "router/warmup/renewals.h"

namespace warmgate::router {

void Renewals::add(const Call& answered, const Renewable& entry) {
  const Prefix prefix{&answered.prompt(), answered.prompt().cutAt(entry.length)};
  if (prefix.length < answered.min_shared) {
    return;
  }
  for (auto old = by_prompt_.nearest(prefix);
       old.owner != nullptr && old.common + answered.min_shared > old.owner->order.length;
       old = by_prompt_.nearest(prefix)) {
    if (old.owner->lapses_at > answered.attempt.sent_at + entry.lifetime) {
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
  budget_.used += bytes;
  const MonoTime lapses_at = answered.attempt.sent_at + entry.lifetime;
  const MonoTime due = lapses_at - entry.lifetime / 10;
  Renewal& added = pending_[{due, answered.id}] = {{journal::PrewarmCause::Renew, answered.pool,
                                                    answered.request, prefix.length, entry.mark,
                                                    answered.id, answered.worker},
                                                   due,
                                                   lapses_at};
  added.position = by_prompt_.insert(prefix, added);
}

std::optional<MonoTime> Renewals::nextDue() const {
  return pending_.empty() ? std::nullopt : std::optional(pending_.begin()->first.first);
}

std::optional<BackgroundPrewarm> Renewals::takeDue() {
  while (clock_.hasReached(nextDue())) {
    if (Renewal due = take(pending_.begin()->first); clock_.now < due.lapses_at) {
      return std::move(due.order);
    }
  }
  return std::nullopt;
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
