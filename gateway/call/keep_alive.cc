#include "gateway/call/keep_alive.h"

#include "gateway/net/clock.h"

namespace warmgate::gateway {

KeepAlive::KeepAlive(net::EventLoop& loop, const WithheldStream& client, Duration longest,
                     std::function<std::optional<Duration>()> on_silence)
    : client_(client), longest_(longest), began_(net::now()), on_silence_(std::move(on_silence)),
      timer_(loop, [this](short) { check(); }) {
  timer_.runAfter(longest_);
}

// The timer is not moved for each event, which would cost more than waking in vain.
void KeepAlive::check() {
  const Duration left = std::max(began_, client_.lastSentAt()) + longest_ - net::now();
  timer_.runAfter(left > Duration::zero() ? left : on_silence_().value_or(longest_));
}

} // namespace warmgate::gateway
