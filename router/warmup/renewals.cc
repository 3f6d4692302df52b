#include "router/warmup/renewals.h"

namespace warmgate::router {

void Renewals::add(const Call& answered, const Renewable& entry) {
  const Prefix prefix{&answered.prompt(), answered.prompt().cutAt(entry.length)};
  if (prefix.length < answered.min_shared) {
    return;
  }
  for (auto old = by_prompt_.nearest(prefix);
       old.owner != nullptr && old.common + answered.min_shared > old.owner->entry.length;
       old = by_prompt_.nearest(prefix)) {
    if (old.owner->lapses_at > answered.sent_at + entry.lifetime) {
      return; // A call that was sent later has answered sooner.
    }
    take({old.owner->due, old.owner->sender});
  }
  const size_t bytes = answered.request->body.size();
  while (!pending_.empty() && context_.renewal_bytes + bytes > context_.renewal_room) {
    take(pending_.begin()->first);
  }
  if (context_.renewal_bytes + bytes > context_.renewal_room) {
    return;
  }
  context_.renewal_bytes += bytes;
  const MonoTime lapses_at = answered.sent_at + entry.lifetime;
  const MonoTime due = lapses_at - entry.lifetime / 10;
  Renewal& added = pending_[{due, answered.id}] = {{prefix.length, entry.mark, entry.lifetime},
                                                   lapses_at,
                                                   answered.id,
                                                   answered.worker,
                                                   answered.route,
                                                   answered.request};
  added.due = due;
  added.seat = by_prompt_.insert(prefix, added);
}

std::optional<MonoTime> Renewals::nextDue() const {
  return pending_.empty() ? std::nullopt : std::optional(pending_.begin()->first.first);
}

std::optional<Renewals::Renewal> Renewals::takeDue() {
  while (nextDue().value_or(MonoTime::max()) <= context_.now) {
    if (Renewal due = take(pending_.begin()->first); context_.now < due.lapses_at) {
      return due;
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
  by_prompt_.erase(renewal.seat);
  context_.renewal_bytes -= renewal.request->body.size();
  return renewal;
}

} // namespace warmgate::router
