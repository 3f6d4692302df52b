#pragma once

#include <optional>

#include "config/base/json_build.h"
#include "tools/trial/record.h"

namespace warmgate::trial {

// The limits that a call must keep, and the share of offers that must keep them.
struct Slo {
  static constexpr double kUsualAttainment = 0.95;

  std::optional<Duration> ttft;
  std::optional<Duration> tpot;
  std::optional<double> attainment;

  double target() const { return attainment.value_or(ttft || tpot ? kUsualAttainment : 1); }
  bool qualifies(const Record& record) const {
    return record.outcome == Outcome::Completed && (!ttft || record.ttft <= ttft) &&
           (!tpot || record.tpot_s.value_or(0) <= toSeconds(*tpot));
  }
  static Slo ofJson(const Json& json) {
    return {timeIn(json["ttft_s"]), timeIn(json["tpot_s"]), json["attainment"].number()};
  }
  Json json() const {
    return jsonObject({{"ttft_s", ttft}, {"tpot_s", tpot}, {"attainment", target()}});
  }
};

} // namespace warmgate::trial
