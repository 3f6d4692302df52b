#include "tools/cli/sim_command.h"

#include <csignal>

#include <spdlog/spdlog.h>

#include "tools/cli/exit_status.h"
#include "tools/sim/simulator.h"

namespace warmgate::cli {

int runSim(const sim::Options& options) {
  if (const auto valid = sim::validate(options); !valid) {
    spdlog::error("{}", valid.error());
    return kExitUsage;
  }
  // Blocked before the simulator's thread starts, so that only `sigwait` takes them.
  sigset_t stop_signals;
  sigemptyset(&stop_signals);
  sigaddset(&stop_signals, SIGINT);
  sigaddset(&stop_signals, SIGTERM);
  pthread_sigmask(SIG_BLOCK, &stop_signals, nullptr);

  const auto simulator = sim::Simulator::start(options);
  if (!simulator) {
    spdlog::error("{}", simulator.error());
    return kExitFailed;
  }
  if (const auto events = (*simulator)->eventsAddress()) {
    spdlog::info("KV events on tcp://{}", events->text());
  }
  if (const auto replay = (*simulator)->replayAddress()) {
    spdlog::info("their replay on tcp://{}", replay->text());
  }
  spdlog::info("listening on http://{}", (*simulator)->address().text());
  int received = 0;
  sigwait(&stop_signals, &received);
  return kExitGood;
}

} // namespace warmgate::cli
