#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "config/base/units.h"
#include "router/hash.h"

namespace warmgate::router {

// Ejects an endpoint that passes its health checks and fails its calls, with exponential backoff.
class OutlierDetector {
public:
  struct Strike {
    // Eight weak strikes count as three strong ones.
    enum class Weight : uint8_t { Weak = 3, Strong = 8 };

    Weight weight = Weight::Strong;
    std::optional<Hash> body; // If that may be to blame. Each body counts once.
    MonoTime sent_at;
    MonoTime failed_at;
  };

  void onSuccess(MonoTime now);
  // Whether the endpoint now deserves to be ejected.
  bool strike(const Strike& strike);
  void eject(MonoTime now);
  // One strong strike ejects it again, for twice as long.
  void readmit();

  bool isEjected() const { return returns_at_.has_value(); }
  bool wasEjectedBefore(MonoTime time) const { return isEjected() && ejected_at_ < time; }
  std::optional<MonoTime> returnsAt() const { return returns_at_; }

private:
  int points_ = 0; // Since the last success.
  std::vector<Hash> bodies_;
  MonoTime last_success_ = MonoTime::min();
  MonoTime ejected_at_ = MonoTime::min();
  std::optional<MonoTime> returns_at_;
  Duration last_ejection_{};
};

} // namespace warmgate::router
