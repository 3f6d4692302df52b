#include "tools/trial/trial.h"

#include <fmt/core.h>
#include <sys/resource.h>

#include "config/base/wall_time.h"
#include "tools/trial/evidence/folder.h"
#include "tools/trial/evidence/manifest.h"
#include "tools/trial/evidence/network.h"
#include "tools/trial/evidence/state_recorder.h"
#include "tools/trial/runner.h"

namespace warmgate::trial {
namespace {

constexpr Duration kProgressInterval = std::chrono::seconds(2);

ClientUse ownUse() {
  rusage usage{};
  getrusage(RUSAGE_SELF, &usage);
  ClientUse use{.peak_bytes = static_cast<size_t>(usage.ru_maxrss) * kKiB};
  for (const timeval& time : {usage.ru_utime, usage.ru_stime}) {
    use.cpu += std::chrono::seconds(time.tv_sec) + Duration(time.tv_usec);
  }
  return use;
}

class Trial {
public:
  Trial(Session& session, const Options& options, Workload& workload, std::list<Remote>& servers,
        StateRecorder& recorder, const Progress& progress)
      : session_(session), options_(options), recorder_(recorder),
        summary_{.trial_id = newRunId("trial")},
        runner_(session, servers, options, workload, summary_.trial_id,
                [this](const Record& record) { add(record); }),
        ticker_(session.loop(), [this, &progress](short) { tick(progress); }) {}

  Result<Summary> run() {
    const int64_t began_us = wallMicros();
    keep(recorder_.recordState("before"));
    keep(recorder_.recordMetrics("before"));
    const Interfaces network = recordNetwork("network-before.json");
    if (options_.no_drain) {
      play(options_.workload.warmup + options_.workload.requests);
    } else {
      play(options_.workload.warmup);
      keep(recorder_.recordState("after-warmup"));
      play(options_.workload.requests);
    }
    summary_.interrupted = session_.interrupted();
    summary_.client.network_limits = networkLimits(network, recordNetwork("network-after.json"),
                                                   summary_.client.wall, runner_.promptBytesSent());
    for (Result<OutputFile>* rows : {&requests_, &warmup_}) {
      keep(rows->and_then([](OutputFile& file) { return file.flush(); }));
    }
    keep(writeFile(options_.out / kSummaryFile, summaryJson(summary_, options_).pretty()));
    keep(recorder_.recordState("after"));
    keep(recorder_.recordMetrics("after"));
    keep(writeFile(options_.out / kManifestFile, manifest(began_us).pretty()));
    return written_.map([this] { return std::move(summary_); });
  }

private:
  // The first failure to write ends the trial.
  void keep(Result<void> result) {
    if (written_) {
      written_ = std::move(result);
    }
  }

  void add(const Record& record) {
    (record.warmup ? summary_.warmup : summary_.measured).add(record, options_.slo);
    summary_.agents.add(record);
    keep((record.warmup ? warmup_ : requests_).and_then([&record](OutputFile& file) {
      return file.append(jsonLine(record));
    }));
  }

  void play(size_t offers) {
    if (!written_) {
      return;
    }
    const MonoTime began = monoNow();
    const Duration cpu_before = ownUse().cpu;
    ticker_.runAfter(kProgressInterval);
    runner_.play(offers);
    ticker_.cancel();
    const ClientUse use = ownUse();
    summary_.client.cpu += use.cpu - cpu_before;
    summary_.client.wall += monoNow() - began;
    summary_.client.peak_bytes = use.peak_bytes;
  }

  void tick(const Progress& progress) {
    progress(fmt::format("{} of {} offers have ended, and {} are in flight",
                         summary_.warmup.offered + summary_.measured.offered,
                         options_.workload.warmup + options_.workload.requests,
                         runner_.inFlight()));
    ticker_.runAfter(kProgressInterval);
    if (!written_) {
      runner_.abandon();
    }
  }

  Interfaces recordNetwork(std::string_view file) {
    Interfaces interfaces = readInterfaces();
    keep(writeFile(options_.out / file, jsonOf(interfaces).pretty()));
    return interfaces;
  }

  Json manifest(int64_t began_us) const {
    return jsonObject({{"trial_id", summary_.trial_id},
                       {"began_at", isoTime(began_us)},
                       {"ended_at", isoTime(wallMicros())},
                       {"tool", toolJson()},
                       {"gateways", recorder_.gateways()},
                       {"engines", recorder_.engines()},
                       {"urls", jsonList(options_.urls, &config::Url::text)},
                       {"rate", options_.workload.rate},
                       {"seed", options_.workload.seed},
                       {"shape", shapeJson(options_)},
                       {"warmup", countsJson(summary_.warmup)}});
  }

  Session& session_;
  const Options& options_;
  StateRecorder& recorder_;
  Result<OutputFile> requests_ = OutputFile::create(options_.out / kRequestsFile);
  Result<OutputFile> warmup_ = OutputFile::create(options_.out / kWarmupFile);
  Result<void> written_;
  Summary summary_;
  Runner runner_;
  net::Event ticker_;
};

} // namespace

Result<Summary> run(Session& session, const Options& options, Workload& workload,
                    const Progress& progress) {
  auto servers = connectTo(session.loop(), options.urls, options.caller.tls);
  if (!servers) {
    return fail(servers.error());
  }
  auto recorder = StateRecorder::open(session, options);
  if (!recorder) {
    return fail(recorder.error());
  }
  return Trial(session, options, workload, *servers, *recorder, progress).run();
}

} // namespace warmgate::trial
