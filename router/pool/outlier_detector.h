#pragma once

#include <algorithm>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "config/base/units.h"
#include "router/hash.h"

namespace warmgate::router {

// Ejects an endpoint that passes its health checks and fails its calls, with exponential backoff.
// Afterwards it is on probation, with one call at a time, until one succeeds.
class OutlierDetector {
public:
  enum class Fault : uint8_t { Error, ErrorAfterOutput, Silence };
  struct Strike {
    // Eight weak strikes count as three strong ones.
    enum class Weight : uint8_t { Weak = 3, Strong = 8 };

    Weight weight = Weight::Strong;
    std::optional<Hash> body; // If that may be to blame. Each body counts once.
    MonoTime sent_at;
    MonoTime failed_at;
    Fault fault = Fault::Error;
    std::string cause;
  };
  // Held by a call whose outcome will tell whether the endpoint is sound.
  using Question = std::shared_ptr<const void>;

  void onSuccess(MonoTime now);
  // Whoever is to blame for it. Only one that `is_telling` can excuse a sibling's.
  void onFailure(MonoTime now, Hash body, bool is_telling);
  // Whether the endpoint now deserves to be ejected.
  bool strike(const Strike& strike);
  void eject(MonoTime now, Fault fault);
  // One strong strike ejects it again, for twice as long.
  void readmit();
  Question ask();

  bool isEjected() const { return returns_at_.has_value(); }
  bool wasEjectedBefore(MonoTime time) const { return isEjected() && ejected_at_ < time; }
  std::optional<MonoTime> returnsAt() const { return returns_at_; }
  // What it was ejected for, if it is on probation.
  std::optional<Fault> probation() const { return isEjected() ? std::nullopt : fault_; }
  // Whether calls should go elsewhere for now. One that fails fast would otherwise draw them all
  // while its siblings are still answering the first retries.
  bool isSuspect() const;
  bool failsAlongWith(const OutlierDetector& other) const {
    return last_failure_ >= std::max(other.failing_since_, last_success_);
  }
  bool isClean() const { return failed_.empty() && !fault_; }

private:
  int points_ = 0; // These three are since the last success.
  std::vector<Hash> failed_;
  bool breaks_answers_ = false;
  std::vector<Hash> bodies_;
  MonoTime last_success_ = MonoTime::min();
  MonoTime last_failure_ = MonoTime::min();
  MonoTime failing_since_ = MonoTime::max();
  MonoTime ejected_at_ = MonoTime::min();
  std::optional<MonoTime> returns_at_;
  Duration last_ejection_{};
  std::optional<Fault> fault_;
  std::weak_ptr<const void> question_;
};

} // namespace warmgate::router
