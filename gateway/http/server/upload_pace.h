#pragma once

#include <algorithm>
#include <cstdint>

#include "config/base/units.h"
#include "gateway/http/message.h"

namespace warmgate::http {

// How long a body's sender has left. Each byte buys a little time, up to the timeout, so a trickle
// runs out of it just as silence does.
class UploadPace {
public:
  static constexpr int64_t kMinBytesPerSecond = 4096;

  explicit UploadPace(Duration timeout) : timeout_(timeout) {}

  // When the body is first wanted, and again after a pause of ours.
  void start(MonoTime now) { deadline_ = now + timeout_; }
  void count(size_t bytes) {
    deadline_ +=
        Duration(std::chrono::seconds(1)) * static_cast<int64_t>(bytes) / kMinBytesPerSecond;
  }
  Duration left(MonoTime now) {
    deadline_ = std::min(deadline_, now + timeout_);
    return deadline_ - now;
  }

  ProtocolError tooSlow() const {
    return {408, "the request came too slowly for limits.sender_timeout, which is " +
                     describeDuration(timeout_)};
  }

private:
  Duration timeout_;
  MonoTime deadline_;
};

} // namespace warmgate::http
