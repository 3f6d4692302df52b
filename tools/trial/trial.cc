#include "tools/trial/trial.h"

#include <csignal>
#include <random>

#include <fmt/core.h>
#include <sys/resource.h>

#include "tools/trial/folder.h"
#include "tools/trial/runner.h"

namespace warmgate::trial {
namespace {

constexpr Duration kProgressInterval = std::chrono::seconds(5);

// Not from the seed: two trials of one workload may end up in the same journal.
std::string newTrialId() {
  std::random_device entropy;
  return fmt::format("trial-{:08x}{:08x}", entropy(), entropy());
}

// Each open call has a socket, and the usual soft limit is 1,024.
void raiseFileLimit() {
  if (rlimit limit{}; getrlimit(RLIMIT_NOFILE, &limit) == 0) {
    limit.rlim_cur = limit.rlim_max;
    setrlimit(RLIMIT_NOFILE, &limit);
  }
}

void addOwnUsage(Summary& summary) {
  rusage usage{};
  getrusage(RUSAGE_SELF, &usage);
  for (const timeval& time : {usage.ru_utime, usage.ru_stime}) {
    summary.client_cpu += std::chrono::seconds(time.tv_sec) + Duration(time.tv_usec);
  }
  summary.client_peak_bytes = static_cast<size_t>(usage.ru_maxrss) * kKiB;
}

Result<void> writeSummary(const Summary& summary, const Options& options) {
  return OutputFile::create(options.out / "summary.json").and_then([&](OutputFile file) {
    return file.append(summaryJson(summary, options)).and_then([&file] { return file.flush(); });
  });
}

} // namespace

Result<Summary> run(const Options& options, Workload& workload, const OnProgress& on_progress) {
  auto origin = originFor(options);
  auto requests = OutputFile::create(options.out / "requests.jsonl");
  if (!origin || !requests) {
    return fail(origin ? requests.error() : origin.error());
  }
  raiseFileLimit();
  std::signal(SIGPIPE, SIG_IGN);

  Summary summary{.trial_id = newTrialId()};
  Result<void> written;
  net::EventLoop loop(net::EventLoop::Timers::Precise);
  Runner runner(loop, std::move(*origin), options, workload, summary.trial_id,
                [&](const Record& record) {
                  (record.warmup ? summary.warmup : summary.measured).add(record);
                  if (!record.warmup && written) {
                    written = requests->append(jsonLine(record));
                  }
                });
  const auto interrupt = [&](short) {
    summary.interrupted = true;
    runner.interrupt();
  };
  net::Event on_sigint(loop, interrupt);
  net::Event on_sigterm(loop, interrupt);
  on_sigint.watchSignal(SIGINT);
  on_sigterm.watchSignal(SIGTERM);
  net::Event progress(loop, [&](short) {
    on_progress(summary, runner.inFlight());
    progress.runAfter(kProgressInterval);
    if (!written) {
      runner.interrupt();
    }
  });
  progress.runAfter(kProgressInterval);
  loop.run();

  addOwnUsage(summary);
  return written.and_then([&] { return requests->flush(); })
      .and_then([&] { return writeSummary(summary, options); })
      .map([&] { return std::move(summary); });
}

} // namespace warmgate::trial
