#pragma once

#include <string>

#include "tools/trial/options.h"
#include "tools/trial/tally.h"

namespace warmgate::trial {

struct Summary {
  std::string trial_id;
  Tally warmup;
  Tally measured;
  bool interrupted = false;
  // Of the whole process, so the warm-up is in both.
  Duration client_cpu{};
  size_t client_peak_bytes = 0;

  // Whether the server was given the whole schedule.
  bool valid() const {
    return !interrupted && warmup.sent() == warmup.offered && measured.sent() == measured.offered;
  }
};

// The text of summary.json.
std::string summaryJson(const Summary& summary, const Options& options);
// A few lines for a person.
std::string summaryText(const Summary& summary);

} // namespace warmgate::trial
