#include "tools/cli/trial_command.h"

#include <spdlog/spdlog.h>

#include "config/text.h"
#include "tools/cli/exit_status.h"
#include "tools/trial/folder.h"
#include "tools/trial/trial.h"

namespace warmgate::cli {

int runTrial(const trial::Options& options, bool json) {
  if (config::printable(options.model) != options.model) {
    spdlog::error("--model must be printable text");
    return kExitUsage;
  }
  const auto workload = trial::makeWorkload(options.workload);
  const auto ready = workload.and_then([&](const auto&) { return trial::makeFolder(options.out); });
  if (!ready) {
    spdlog::error("{}", ready.error());
    return kExitUsage;
  }
  const auto summary =
      trial::run(options, **workload, [&options](const trial::Summary& so_far, size_t in_flight) {
        spdlog::info("{} of {} offers have ended, and {} are in flight",
                     so_far.warmup.offered + so_far.measured.offered,
                     options.workload.warmup + options.workload.requests, in_flight);
      });
  if (!summary) {
    spdlog::error("{}", summary.error());
    return kExitFailed;
  }
  fmt::print("{}", json ? trial::summaryJson(*summary, options) : trial::summaryText(*summary));
  const bool all_completed =
      summary->measured.count(trial::Outcome::Completed) == options.workload.requests;
  return summary->valid() && all_completed ? kExitGood : kExitFailed;
}

} // namespace warmgate::cli
