#include "tools/cli/trial_command.h"

#include <spdlog/spdlog.h>

#include "tools/cli/exit_status.h"
#include "tools/cli/preflight_command.h"
#include "tools/preflight/preflight.h"
#include "tools/trial/evidence/folder.h"
#include "tools/trial/reconcile/reconcile.h"

namespace warmgate::cli {
namespace {

int complain(const std::string& error, int status) {
  spdlog::error("{}", error);
  return status;
}

// Only an empty folder is removed, so that the same command can be run again.
int giveUp(const std::string& error, const std::filesystem::path& out) {
  std::error_code ignored;
  std::filesystem::remove(out, ignored);
  return complain(error, kExitFailed);
}

int report(const std::string& text, bool is_good) {
  fmt::print("{}", text);
  return is_good ? kExitGood : kExitFailed;
}

// For a sweep that has no config. The servers need not be ours, so no gate is asked of them.
Result<std::shared_ptr<const gateway::ConfigSnapshot>>
snapshotForUrls(const trial::Options& options) {
  config::Config config;
  config::Route route{.model = options.caller.model, .prewarm = {.mode = config::GateMode::Off}};
  for (const config::Url& url : options.urls) {
    route.endpoints.push_back(config.endpoints.size());
    config.endpoints.push_back({.name = url.text(),
                                .url = url,
                                .api_key_env = "the variable of --api-key-env",
                                .api_key = options.caller.api_key,
                                .tls = options.caller.tls});
    config.endpoints.back().applyProviderDefaults();
  }
  config.routes.push_back(std::move(route));
  return preflight::prepare(std::move(config));
}

} // namespace

int runTrial(const TrialArguments& given) {
  const trial::Options& options = given.trial;
  const auto workload = trial::makeWorkload(options.workload);
  const auto ready = workload.and_then([&](const auto&) { return trial::makeFolder(options.out); });
  if (!ready) {
    return complain(ready.error(), kExitUsage);
  }
  trial::Session session;
  const auto summary = trial::run(session, options, **workload, logProgress);
  if (!summary) {
    return giveUp(summary.error(), options.out);
  }
  return report(given.json ? summaryJson(*summary, options).pretty()
                           : summaryText(*summary, options),
                summary->meets(options.slo));
}

int runReconcile(const ReconcileArguments& given) {
  if (const auto readable = trial::checkJournals(given.journals); !readable) {
    return complain(readable.error(), kExitUsage);
  }
  const auto result = trial::reconcile(given.folder, given.journals);
  const auto written = result.and_then([&given](const trial::Reconciliation& found) {
    return given.classes.empty() ? Result<void>()
                                 : trial::writeFile(given.classes, found.offerLines());
  });
  if (!written) {
    return complain(written.error(), kExitFailed);
  }
  return report(given.json ? result->json().pretty() : result->text(), result->problems() == 0);
}

int runSweep(const SweepArguments& given) {
  const trial::Options& options = given.trial;
  const preflight::Options checks{
      .models = {options.caller.model}, .spends = given.spends, .ring = true};
  const auto snapshot =
      given.config.empty() ? snapshotForUrls(options) : loadSnapshot(given.config);
  const auto ready =
      snapshot.and_then([&](const auto& made) { return checkNames(*made, checks); })
          .and_then([&] { return trial::makeWorkload(options.workload); })
          .and_then([&](const auto&) { return trial::checkJournals(given.sweep.journals); })
          .and_then([&] { return trial::makeFolder(options.out); });
  if (!ready) {
    return complain(ready.error(), kExitUsage);
  }
  trial::Session session;
  const auto preflight = [&] {
    return preflight::run(session, **snapshot, checks, logProgress).json();
  };
  const auto record = trial::sweep(session, options, given.sweep, preflight, logProgress);
  if (!record) {
    return giveUp(record.error(), options.out);
  }
  spdlog::info("the report is {}", (options.out / "report.html").string());
  return report(given.json ? record->pretty() : trial::acceptanceText(*record),
                (*record)["accepted"].isTrue());
}

int runCompare(const CompareArguments& given) {
  const trial::CompareOptions& options = given.compare;
  const auto ready = options.validate().and_then(
      [&options] { return options.out.empty() ? Result<void>() : trial::makeFolder(options.out); });
  if (!ready) {
    return complain(ready.error(), kExitUsage);
  }
  trial::Session session;
  const auto comparison = trial::compare(session, options, logProgress);
  if (!comparison) {
    return giveUp(comparison.error(), options.out);
  }
  return report(given.json ? comparison->json().pretty() : comparison->text(),
                comparison->passes());
}

} // namespace warmgate::cli
