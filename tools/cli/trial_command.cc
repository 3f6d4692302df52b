#include <filesystem>
#include <memory>
#include <vector>

#include <spdlog/spdlog.h>

#include "config/values.h"
#include "tools/cli/commands.h"
#include "tools/cli/preflight_command.h"
#include "tools/preflight/preflight.h"
#include "tools/trial/compare/compare.h"
#include "tools/trial/evidence/folder.h"
#include "tools/trial/reconcile/reconcile.h"
#include "tools/trial/sweep/sweep.h"

namespace warmgate::cli {
namespace {

struct TrialArguments {
  trial::Options trial;
  bool json = false;
};

struct SweepArguments : TrialArguments {
  trial::SweepOptions sweep;
  std::filesystem::path config;
  bool spends = false;
};

struct ReconcileArguments {
  std::filesystem::path folder;
  std::vector<std::filesystem::path> journals;
  std::filesystem::path classes;
  bool json = false;
};

struct CompareArguments {
  trial::CompareOptions compare;
  bool json = false;
};

int logError(const std::string& error, int status) {
  spdlog::error("{}", error);
  return status;
}

// Only an empty folder is removed, so that the same command can be run again.
int giveUp(const std::string& error, const std::filesystem::path& out) {
  std::error_code ignored;
  std::filesystem::remove(out, ignored);
  return logError(error, kExitFailed);
}

int printResult(const std::string& text, bool is_good) {
  fmt::print("{}", text);
  return is_good ? kExitGood : kExitFailed;
}

// Makes a config for a sweep that has none. The gate is off, since the servers may not be ours.
Result<std::shared_ptr<const gateway::ConfigSnapshot>>
snapshotForUrls(const trial::Options& options) {
  config::Config config;
  config::Route route{.model = options.caller.model, .prewarm = {.mode = config::GateMode::Off}};
  for (const config::Url& url : options.urls) {
    route.endpoints.push_back(config.endpoints.size());
    config.endpoints.push_back({.name = url.text(),
                                .url = url,
                                .api_key_source = "the variable of --api-key-env",
                                .api_key = options.caller.api_key,
                                .tls = options.caller.tls});
    config.endpoints.back().applyProviderDefaults();
  }
  config.routes.push_back(std::move(route));
  return preflight::prepare(std::move(config));
}

int runTrial(const TrialArguments& given) {
  const trial::Options& options = given.trial;
  if (!options.workload.rate && options.workload.kind != trial::WorkloadKind::Agents) {
    return logError("--rate is required", kExitUsage);
  }
  const auto workload = trial::makeWorkload(options.workload);
  const auto ready = workload.and_then([&](const auto&) { return trial::makeFolder(options.out); });
  if (!ready) {
    return logError(ready.error(), kExitUsage);
  }
  trial::Session session;
  const auto summary = trial::run(session, options, **workload, logProgress);
  if (!summary) {
    return giveUp(summary.error(), options.out);
  }
  return printResult(given.json ? summaryJson(*summary, options).pretty()
                                : summaryText(*summary, options),
                     summary->meets(options.slo));
}

int runReconcile(const ReconcileArguments& given) {
  if (const auto readable = trial::checkJournals(given.journals); !readable) {
    return logError(readable.error(), kExitUsage);
  }
  const auto result = trial::reconcile(given.folder, given.journals);
  const auto written = result.and_then([&given](const trial::Reconciliation& found) {
    return given.classes.empty() ? Result<void>()
                                 : trial::writeFile(given.classes, found.offerLines());
  });
  if (!written) {
    return logError(written.error(), kExitFailed);
  }
  return printResult(given.json ? result->json().pretty() : result->text(),
                     result->problems() == 0);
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
    return logError(ready.error(), kExitUsage);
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
  return printResult(given.json ? record->pretty() : trial::acceptanceText(*record),
                     (*record)["accepted"].isTrue());
}

int runCompare(const CompareArguments& given) {
  const trial::CompareOptions& options = given.compare;
  const auto ready = options.validate().and_then(
      [&options] { return options.out.empty() ? Result<void>() : trial::makeFolder(options.out); });
  if (!ready) {
    return logError(ready.error(), kExitUsage);
  }
  trial::Session session;
  const auto comparison = trial::compare(session, options, logProgress);
  if (!comparison) {
    return giveUp(comparison.error(), options.out);
  }
  return printResult(given.json ? comparison->json().pretty() : comparison->text(),
                     comparison->passes());
}

const auto kAnyCount = config::countFrom(0, SIZE_MAX);
const auto kAnyNumber = config::numberFrom(0, 1e9);
const auto kRate = config::numberFrom(0.001, 1e6);
constexpr size_t kMostRates = 64;
const std::string kServer = " --url http://127.0.0.1:8080 --model sim";
const std::string kRunExample =
    "trial run" + kServer + " --workload cold --rate 2 --requests 20 --out trial-1";

Result<std::string> secretIn(std::string_view variable) {
  return config::secretFrom(config::processEnvironment)(variable).map_error(
      &config::BadSecret::cause);
}

// Reads the name of either value.
template <typename Enum>
config::Parser<Enum> eitherOf(Enum first, Enum second) {
  return [first, second](std::string_view text) -> Result<Enum> {
    if (text != nameOf(first) && text != nameOf(second)) {
      return fail(fmt::format("{} is neither {} nor {}", config::quote(text), nameOf(first),
                              nameOf(second)));
    }
    return text == nameOf(first) ? first : second;
  };
}

// Reads "0.95" or "95%".
Result<double> parseShare(std::string_view text) {
  if (text.ends_with('%')) {
    return config::numberFrom(0, 100)(config::trim(text.substr(0, text.size() - 1)))
        .map([](double percent) { return percent / 100; });
  }
  return config::numberFrom(0, 1)(text).map_error(
      [](const std::string& why) { return why + " (or write a percentage, as 95%)"; });
}

Result<std::vector<double>> parseRates(std::string_view text) {
  std::vector<double> rates;
  for (size_t start = 0; start <= text.size();) {
    const size_t end = std::min(text.find(',', start), text.size());
    const auto rate = kRate(config::trim(text.substr(start, end - start)));
    if (!rate || rates.size() == kMostRates) {
      return fail(rate ? "there may be " + std::to_string(kMostRates) + " rates" : rate.error());
    }
    rates.push_back(*rate);
    start = end + 1;
  }
  return rates;
}

Result<std::string> parseModel(std::string_view text) {
  return config::printable(text) == text ? config::parseText(text)
                                         : fail("it must be printable text");
}

void addCallerFlags(Command command, trial::Caller& caller) {
  command.value("--model", "NAME", caller.model, parseModel, "The model to ask for").required();
  command.value("--api", "NAME", caller.api, eitherOf(trial::Api::Completions, trial::Api::Chat),
                "Call [completions] or chat");
  command.value("--api-key-env", "NAME", caller.api_key, secretIn,
                "The variable that holds the key");
  command.value("--ca", "FILE", caller.tls.ca, parsePemFile,
                "Whom to trust for https [the system's]");
  command.value("--timeout", "TIME", caller.timeout, config::parsePositiveDuration,
                "The longest that a call may take [10m]");
}

// The workload checks the bounds of these flags, since they depend on its kind.
void addWorkloadFlags(Command command, trial::WorkloadOptions& options) {
  const auto kind_or_file = [&options](std::string_view text) {
    auto kind = trial::parseWorkloadKind(text);
    if (std::error_code error; !kind && std::filesystem::is_regular_file(text, error)) {
      options.trace = text;
      kind = trial::WorkloadKind::Trace;
    }
    return kind;
  };
  command
      .value("--workload", "KIND", options.kind, kind_or_file,
             "cold, prefix, chat, fanout, agents, or a trace's file")
      .required();
  command.value("--requests", "N", options.requests, kAnyCount, "Offers to measure").required();
  command.value("--warmup", "N", options.warmup, kAnyCount,
                "Offers that go first, and are not measured [0]");
  command.value("--warmup-rate", "N", options.warmup_rate, kAnyNumber,
                "Their rate [the same as --rate]");
  command.value("--seed", "N", options.seed, kAnyCount, "Decides the prompts and their times [1]");
  command.value("--arrivals", "KIND", options.arrivals,
                eitherOf(trial::Arrivals::Poisson, trial::Arrivals::Fixed),
                "For cold and prefix: [poisson] or fixed");
  command.value("--input-tokens", "N", options.input_tokens, kAnyCount,
                "New tokens in a call [cold: 8192, prefix: 2048, a turn: 1000]");
  command.value("--output-tokens", "N", options.output_tokens, kAnyCount,
                "Length of an answer [128]");
  command.value("--families", "N", options.families, kAnyCount,
                "Prefixes [150] or system prompts [4]");
  command.value("--shared-tokens", "N", options.shared_tokens, kAnyCount,
                "Length of a prefix [6144] or system prompt [3000]");
  command.value("--conversations", "N", options.conversations, kAnyCount,
                "Conversations under way at any time [100]");
  command.value("--trace", "FILE", options.trace, config::parseText,
                "A trace in Mooncake's format, or a folder of agents' sessions");
  command.value("--output-scale", "N", options.output_scale, kAnyNumber,
                "Multiplies a trace's output lengths [1]");
}

void addTrialFlags(Command command, TrialArguments& given) {
  trial::Options& options = given.trial;
  command
      .values("--url", "URL", options.urls, config::parseUrl,
              "An OpenAI-compatible server; several take turns")
      .required();
  addCallerFlags(command, options.caller);
  command.value("--out", "DIR", options.out, config::parseText, "A new folder for the results")
      .required();
  addWorkloadFlags(command, options.workload);
  command.toggle("--no-drain", options.no_drain,
                 "Measure straight after the warm-up, with its calls still open");
  command.value("--ttft", "TIME", options.slo.ttft, config::parsePositiveDuration,
                "The limit on a call's time to first token");
  command.value("--tpot", "TIME", options.slo.tpot, config::parsePositiveDuration,
                "The limit on its time per output token");
  command.value("--attainment", "SHARE", options.slo.attainment, parseShare,
                "The share of offers that must keep them [95%; without limits, 100%]");
  command.values("--admin", "URL", options.watched.admins, config::parseUrl,
                 "A gateway's admin port, for its state and metrics");
  command.value("--admin-token-env", "NAME", options.watched.admin_token, secretIn,
                "The variable that holds its token");
  command.values("--engine", "URL", options.watched.engines, config::parseUrl,
                 "An engine whose metrics to keep [the gateway's; without --admin, --url]");
  command.value("--accounting", "KIND", options.accounting,
                eitherOf(trial::Accounting::Ids, trial::Accounting::Usage),
                "Count tokens by their [ids], or trust the usage");
  command.value("--max-in-flight", "N", options.max_in_flight, config::countFrom(1, 65'536),
                "With this many calls open, an offer is missed [4096]");
  command.value("--max-lag", "TIME", options.max_lag, config::parsePositiveDuration,
                "An offer that is later than this is missed [100ms]");
  command.json(given.json);
}

Result<std::string> parseHeaderName(std::string_view text) {
  const std::string name = config::lowerCase(text);
  if (name.empty() ||
      name.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789-_") != name.npos) {
    return fail(config::quote(text) + " is not a header's name, such as x-session-id");
  }
  return name;
}

void addAgentFlags(Command command, trial::Options& options) {
  trial::WorkloadOptions& workload = options.workload;
  command.value("--agents", "N", workload.agents, kAnyCount, "Sessions under way at any time [16]");
  command.value("--sessions", "N", workload.sessions, kAnyCount,
                "Sessions to begin in all [as many as --requests needs]");
  command.value("--token-scale", "N", workload.token_scale, kAnyNumber,
                "Multiplies the sessions' prompts and answers [1]");
  command.value("--max-think", "TIME", workload.max_think, parseDuration,
                "Cuts the time between two turns [60s]");
  command.value("--time-scale", "N", workload.time_scale, kAnyNumber,
                "Then multiplies that time [1]");
  const Flag ids = command.value("--session-header", "NAME", options.caller.session_header,
                                 parseHeaderName, "Send each session's id in this header");
  command
      .value("--session-end-header", "NAME", options.caller.session_end_header, parseHeaderName,
             "After a session, send one more call with this header")
      .needs(ids);
}

void addRun(Command trials) {
  const auto given = std::make_shared<TrialArguments>();
  const Command run = trials.add("run", "Offer a workload at a set rate", kRunExample,
                                 [given] { return runTrial(*given); });
  run.value("--rate", "N", given->trial.workload.rate, kAnyNumber,
            "Offers in a second; agents set their own");
  addTrialFlags(run, *given);
  addAgentFlags(run, given->trial);
}

void addReconcile(Command trials) {
  const auto given = std::make_shared<ReconcileArguments>();
  const Command reconcile = trials.add(
      "reconcile", "Check a trial against the journal and the metrics",
      "trial reconcile trial-1 --journal ./journal", [given] { return runReconcile(*given); });
  reconcile.value("DIR", "", given->folder, verbatim, "The trial's folder").required();
  reconcile
      .words("--journal", "DIR", given->journals, verbatim,
             "The journal of each gateway that served it")
      .required();
  reconcile.value("--classes", "FILE", given->classes, config::parseText,
                  "A new file for each sent offer's class");
  reconcile.json(given->json);
}

void addSweep(Command trials) {
  const auto given = std::make_shared<SweepArguments>();
  trial::SweepOptions& options = given->sweep;
  const Command sweep =
      trials.add("sweep", "Find the highest rate that meets a target, and keep the evidence",
                 "trial sweep" + kServer +
                     " --workload cold --requests 20 --ttft 2s --journal ./journal --out sweep-1",
                 [given] { return runSweep(*given); });
  const Flag rates = sweep.value("--rates", "N,N...", options.rates.rates, parseRates,
                                 "The rates to test, in place of a search");
  sweep.value("--rate", "N", options.rates.first, kRate, "Where the search starts [1]")
      .excludes(rates);
  sweep.value("--max-rate", "N", options.rates.most, kRate, "Where it stops [100000]")
      .excludes(rates);
  sweep
      .value("--refine", "N", options.rates.refinements, config::countFrom(0, 10),
             "How often it halves the gap between a pass and a failure [2]")
      .excludes(rates);
  addTrialFlags(sweep, *given);
  sweep.words("--journal", "DIR", options.journals, verbatim,
              "The journal of each gateway, to reconcile each point");
  sweep.value("-c,--config", "FILE", given->config, config::parseText,
              "The gateway's config, for preflight [it checks --url]");
  sweep.toggle("--spend", given->spends, "Let preflight send calls to metered endpoints");
  sweep.value("--prometheus", "URL", options.prometheus, config::parseUrl,
              "Save the gateway's series from this Prometheus");
  sweep.value("--network-route", "TEXT", options.network_route, config::parseText,
              "A note for the record, such as \"SSH tunnel\"");
}

void addCompare(Command trials) {
  const auto given = std::make_shared<CompareArguments>();
  trial::CompareOptions& options = given->compare;
  const Command compare = trials.add(
      "compare", "Send the same greedy prompts down two paths, and find where the answers part",
      "trial compare --url http://127.0.0.1:8000" + kServer,
      [given] { return runCompare(*given); });
  compare
      .values("--url", "URL", options.urls, config::parseUrl,
              "The reference, and then the path under test")
      .required();
  addCallerFlags(compare, options.caller);
  compare.value("--out", "DIR", options.out, config::parseText, "A new folder for the answers");
  compare.value("--baseline", "DIR", options.baseline, config::parseText,
                "An earlier --out, as the reference");
  const auto tokens = config::countFrom(1, 1'000'000);
  compare.value("--bursts", "N", options.bursts, config::countFrom(1, 1000),
                "Prefixes, each with one burst [2]");
  compare.value("--burst-size", "N", options.burst_size, config::countFrom(1, 256),
                "Calls in a burst [8]");
  compare.value("--shared-tokens", "N", options.shared_tokens, tokens, "Length of a prefix [2048]");
  compare.value("--input-tokens", "N", options.input_tokens, tokens, "Each call's own tokens [32]");
  compare.value("--output-tokens", "N", options.output_tokens, tokens, "Length of an answer [32]");
  compare.value("--seed", "N", options.seed, kAnyCount,
                "Decides the prompts; a new one finds the caches cold [1]");
  compare.toggle("--no-token-ids", options.no_token_ids,
                 "For a server that refuses return_token_ids");
  compare.json(given->json);
}

} // namespace

void addTrial(Command app) {
  const Command trials = app.addGroup("trial", "Measure a server under load", kRunExample);
  for (const auto add : {addRun, addReconcile, addSweep, addCompare}) {
    add(trials);
  }
}

} // namespace warmgate::cli
