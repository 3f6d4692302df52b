#pragma once

#include <array>

#include "config/base/units.h"

namespace warmgate::router {

// How soon one endpoint's calls have their answers: a stream its first output, and any other call
// its end.
class AnswerPace {
public:
  // Sums over recent answers, which decay.
  struct Sample {
    double answers = 0;
    double micros = 0;
    double bytes = 0; // Of the prompts that had to be computed first.
  };

  void onAnswer(bool is_streamed, double bytes, Duration took) {
    constexpr double kDecay = 0.97;
    Sample& sample = samples_[is_streamed ? 1 : 0];
    sample = {kDecay * sample.answers + 1,
              kDecay * sample.micros + static_cast<double>(took.count()),
              kDecay * sample.bytes + bytes};
  }
  const Sample& sample(bool is_streamed) const { return samples_[is_streamed ? 1 : 0]; }

  // Any answer, error or output shows that it is not silent.
  void onHeard(MonoTime now) {
    heard_at_ = now;
    is_overdue = false;
  }
  MonoTime heardAt() const { return heard_at_; }

  bool is_overdue = false;

private:
  std::array<Sample, 2> samples_;
  MonoTime heard_at_;
};

} // namespace warmgate::router
