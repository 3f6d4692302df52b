#include "journal/audit/verify/identities.h"

#include <cmath>

#include <fmt/core.h>

#include "journal/audit/counting.h"

namespace warmgate::journal {
namespace {

constexpr double kClockStepUs = 1e6;

// Absent if any member is not a duration.
std::optional<int64_t> sumOf(Field durations) {
  int64_t sum = 0;
  bool sound = true;
  durations.forEach([&](std::string_view, Field member) {
    const std::optional<int64_t> amount = amountOf(member);
    sound = sound && amount;
    addTo(sum, amount);
  });
  return sound ? std::optional(sum) : std::nullopt;
}

Result<void> checkTpot(const ParsedRecord& ended, int64_t total_us) {
  const Field ttft = ended["ttft_us"];
  const std::optional<int64_t> ttft_us = amountOf(ttft);
  if (ttft && (!ttft_us || *ttft_us > total_us)) {
    return fail("ttft_us does not lie between 0 and total_us");
  }
  const int64_t tokens = ttft_us ? ended["usage"]["output_tokens"].integer().value_or(0) : 0;
  const Field tpot = ended["tpot_us"];
  if (tokens < 2) {
    return tpot ? fail("tpot_us stands without ttft_us and two output tokens") : Result<void>();
  }
  if (const int64_t due_us = (total_us - *ttft_us) / (tokens - 1); tpot.integer() != due_us) {
    return fail(
        fmt::format("tpot_us is not {}, as total_us, ttft_us and output_tokens give", due_us));
  }
  return {};
}

} // namespace

Result<void> checkTimes(const ParsedRecord& ended) {
  const std::optional<int64_t> total_us = amountOf(ended["total_us"]);
  if (!total_us) {
    return ended["reason"].text() == "crash" ? Result<void>() : fail("total_us is not a duration");
  }
  if (sumOf(ended["phases_us"]) != total_us) {
    return fail("phases_us are not durations that add up to total_us");
  }
  if (const auto waited_us = sumOf(ended["waits_us"]); !waited_us || *waited_us > *total_us) {
    return fail("waits_us are not durations that fit in total_us");
  }
  return checkTpot(ended, *total_us);
}

bool spansClockStep(const ParsedRecord& ended) {
  const auto arrival_us = ended["arrival_ts_us"].integer();
  const auto total_us = ended["total_us"].integer();
  return arrival_us && total_us &&
         std::abs(static_cast<double>(ended.timestamp()) - static_cast<double>(*arrival_us) -
                  static_cast<double>(*total_us)) > kClockStepUs;
}

} // namespace warmgate::journal
