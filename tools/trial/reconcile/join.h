#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "tools/trial/reconcile/report.h"
#include "tools/trial/record.h"

namespace warmgate::trial {

// A journal's `call_ended`.
struct Ending {
  std::string client_rid;
  std::string terminal;
  std::string reason;
  std::optional<int64_t> status;
  std::optional<Duration> total;
  std::optional<Duration> ttft;
  std::optional<int64_t> input_tokens;
  std::optional<int64_t> cached_tokens;
  std::optional<int64_t> output_tokens;
  bool withheld = false; // Its client got an error in place of the response's end.
};

// Gives each sent offer its class, and notes where the two sides differ.
void join(const std::vector<Record>& offers, const std::vector<Ending>& endings,
          Reconciliation& result);

} // namespace warmgate::trial
