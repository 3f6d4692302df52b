// The command line. It is the only file that includes CLI11, which is slow to compile.
#include <functional>

#include <CLI/CLI.hpp>
#include <spdlog/cfg/env.h>
#include <spdlog/sinks/stdout_color_sinks.h>
#include <spdlog/spdlog.h>

#include "config/values.h"
#include "journal/audit/verify.h"
#include "journal/wall_time.h"
#include "tools/cli/check_command.h"
#include "tools/cli/demo_command.h"
#include "tools/cli/exit_status.h"
#include "tools/cli/journal_command.h"
#include "tools/cli/serve_command.h"
#include "tools/cli/sim_command.h"
#include "tools/cli/trial_command.h"

namespace warmgate::cli {
namespace {

// What the flags are read into, and the command that was chosen.
struct Invocation {
  ServeOptions serve;
  JournalOptions journal;
  sim::Options sim;
  trial::Options trial;
  std::string path;
  bool json = false;
  std::function<int()> run;
};

template <typename Parse>
auto parseFlag(const std::string& flag, const std::string& text, Parse parse) {
  auto value = parse(text);
  if (!value) {
    throw CLI::ValidationError(flag, value.error());
  }
  return std::move(*value);
}

// A flag that is read as the same value in a config file would be.
template <typename Target, typename Parse>
CLI::Option* addFlag(CLI::App& command, const std::string& flag, const std::string& value_name,
                     Target& target, Parse parse, const std::string& help) {
  const std::function<void(const std::string&)> read = [&target, flag, parse](const auto& text) {
    target = Target(parseFlag(flag, text, parse));
  };
  return command.add_option_function(flag, read, help)->type_name(value_name);
}

CLI::App& addCommand(CLI::App& parent, const std::string& name, const std::string& help,
                     Invocation& given, std::function<int()> run) {
  return *parent.add_subcommand(name, help)->callback([&given, chosen = std::move(run)] {
    given.run = chosen;
  });
}

void addJsonFlag(CLI::App& command, Invocation& given) {
  command.add_flag("--json", given.json, "Print the result as JSON");
}

void addServe(CLI::App& app, Invocation& given) {
  ServeOptions& options = given.serve;
  CLI::App& serve =
      addCommand(app, "serve", "Run the gateway", given, [&options] { return runServe(options); });
  CLI::App& source = *serve.add_option_group("Endpoints")->require_option(1);
  addFlag(source, "-c,--config", "FILE", options.file, config::parseText, "The YAML config");
  source.add_option("--endpoint", options.endpoints, "Serve every model from these engines")
      ->type_name("URL");
  addFlag(serve, "--listen", "HOST:PORT", options.listen, config::parseHostPort,
          "Where applications connect [127.0.0.1:8080]");
  addFlag(serve, "--admin", "HOST:PORT", options.admin, config::parseHostPort,
          "Where operators connect [127.0.0.1:8081]");
  addFlag(serve, "--journal", "DIR", options.journal, config::parseText,
          "The journal's folder [journal]");
  addFlag(serve, "--workers", "N", options.workers, config::autoOr(config::countFrom(1, 256)),
          "Event loops [one for each core]");
}

void addCheck(CLI::App& app, Invocation& given) {
  CLI::App& check = addCommand(app, "check", "Validate a config offline", given,
                               [&given] { return runCheck(given.path, given.json); });
  check.add_option("-c,--config", given.path, "The YAML config")->type_name("FILE")->required();
  addJsonFlag(check, given);
}

CLI::App& addJournalCommand(CLI::App& parent, const std::string& name, const std::string& help,
                            Invocation& given, int (*run)(const JournalOptions&)) {
  JournalOptions& options = given.journal;
  CLI::App& command =
      addCommand(parent, name, help, given, [&options, run] { return run(options); });
  command.add_option("DIR", options.dirs, "A journal's folder; name one for each gateway")
      ->required();
  command.add_flag("--json", options.json, "Print the result as JSON");
  return command;
}

void addTailFlags(CLI::App& tail, JournalOptions& options) {
  addFlag(tail, "-n,--lines", "N", options.lines, config::countFrom(0, 10'000),
          "Start with so many of the latest records [10]");
  tail.add_flag("-f,--follow")
      ->description("Go on with new records until interrupted, which is the default")
      ->excludes(tail.add_flag("--no-follow", options.stops, "Stop after the latest records"));
  addFlag(tail, "--id", "ID", options.filter.id, config::parseText,
          "Only records with this id, of any kind");
  for (const std::string field :
       {"kind", "model", "key", "endpoint", "terminal", "reason", "gate"}) {
    auto& globs = options.filter.fields.emplace_back(field, std::vector<std::string>()).second;
    tail.add_option("--" + field, globs,
                    "Only records whose " + field + " matches; may be repeated")
        ->type_name("GLOB")
        ->allow_extra_args(false);
  }
}

void addReportFlags(CLI::App& report, journal::ReportOptions& options) {
  const auto moment = [now_us = journal::wallMicros()](std::string_view text) {
    return journal::parseMoment(text, now_us);
  };
  addFlag(report, "--since", "TIME", options.period.since_us, moment,
          "From this moment, in UTC: 2026-03, 2026-03-01T12:00, or 30d ago as 30d");
  addFlag(report, "--until", "TIME", options.period.until_us, moment,
          "Up to this moment, which is not included");
  report.add_option("--by", options.by, "Also report on each of these")
      ->transform(CLI::IsMember({"key", "model", "endpoint"}, CLI::ignore_case));
}

void addExportFlags(CLI::App& command, JournalOptions& options) {
  command.add_option("--format", options.format, "A database of all tables, or one table as text")
      ->transform(CLI::IsMember({"sqlite", "csv"}, CLI::ignore_case))
      ->required();
  addFlag(command, "--out", "FILE", options.out, config::parseText, "The file to write")
      ->required();
  const std::vector<std::string> tables(journal::kTableNames.begin(), journal::kTableNames.end());
  command.add_option("--table", options.table, "The table for csv [requests]")
      ->transform(CLI::IsMember(tables, CLI::ignore_case));
  command.add_flag("--force", options.force, "Replace FILE if it exists");
}

void addJournal(CLI::App& app, Invocation& given) {
  JournalOptions& options = given.journal;
  CLI::App& journal = *app.add_subcommand("journal", "Read journals")->require_subcommand(1);
  CLI::App& show =
      addCommand(journal, "show", "Tell what became of a call or a pre-warm", given, [&options] {
        options.id = options.dirs.back();
        options.dirs.pop_back();
        return showCalls(options);
      });
  show.add_option("DIR_AND_ID", options.dirs,
                  "One or more folders, then a client_rid, rid, upstream_rid, trace_id or warm_id")
      ->expected(2, -1)
      ->required();
  show.add_flag("--scan", options.scan, "Read every file, whatever its id filter says");
  show.add_flag("--json", options.json, "Print the result as JSON");

  const std::function<void(const std::vector<std::string>&)> read_heads =
      [&options](const auto& heads) {
        for (const std::string& head : heads) {
          options.heads.push_back(parseFlag("--head", head, journal::parseHead));
        }
      };
  addJournalCommand(journal, "verify", "Check that nothing is altered or missing", given,
                    verifyJournals)
      .add_option_function("--head", read_heads, "A head that you kept; one for each DIR, in order")
      ->type_name("HASH")
      ->allow_extra_args(false);
  addTailFlags(addJournalCommand(journal, "tail", "Follow the records", given, tailJournals),
               options);
  addReportFlags(addJournalCommand(journal, "report", "Sum up outcomes, waits, costs and savings",
                                   given, reportOnJournals),
                 options.report);
  addExportFlags(
      addJournalCommand(journal, "export", "Write tables as SQLite or CSV", given, exportJournals),
      options);
  addJournalCommand(journal, "index", "Rebuild the id filters that make show quick", given,
                    indexJournals);
}

void addSim(CLI::App& app, Invocation& given) {
  sim::Options& options = given.sim;
  CLI::App& sim = addCommand(app, "sim", "Run a simulated engine", given,
                             [&options] { return runSim(options); });
  const auto add_count = [&sim](const std::string& flag, size_t& target, const std::string& help) {
    addFlag(sim, flag, "N", target, config::countFrom(0, SIZE_MAX),
            fmt::format("{} [{}]", help, target));
  };
  addFlag(sim, "--listen", "HOST:PORT", options.listen, config::parseHostPort,
          "Where to listen [127.0.0.1:8000]");
  sim.add_option("--model", options.models, "The model to serve [sim]; repeat it to add LoRAs")
      ->type_name("NAME")
      ->allow_extra_args(false);
  addFlag(sim, "--engine", "NAME", options.engine, sim::parseEngineKind,
          "The engine to look like: [generic], vllm or sglang");
  addFlag(sim, "--provider", "NAME", options.provider, sim::parseProvider,
          "Whose APIs and rules apply: [none], anthropic or openai");
  addFlag(sim, "--api-key", "KEY", options.api_key, config::parseText,
          "The key that every /v1 request needs");
  addFlag(sim, "--cache-lifetime", "TIME", options.cache_lifetime, parseDuration,
          "Replaces the provider's default cache lifetime");
  addFlag(sim, "--cache-delay", "TIME", options.cache_delay, parseDuration,
          "From a provider's cache write until it can be read [0s]");
  addFlag(sim, "--input-price", "USD", options.input_price, sim::parsePrice,
          "Price of a million input tokens [3]");
  addFlag(sim, "--output-price", "USD", options.output_price, sim::parsePrice,
          "Price of a million output tokens [15]");
  addFlag(sim, "--share", "WHEN", options.share, sim::parseShare,
          "When a prefix can be shared: scheduled [for vllm] or prefilled [otherwise]");
  add_count("--cache-tokens", options.cache_tokens, "Size of the cache");
  add_count("--block-tokens", options.block_tokens, "Size of a cache block");
  add_count("--context-tokens", options.context_tokens, "Longest prompt and answer together");
  add_count("--chunk-tokens", options.chunk_tokens, "Most prompt tokens in one step");
  add_count("--output-tokens", options.output_tokens, "Length of an answer that has no limit");
  add_count("--max-running", options.max_running, "Most requests in the batch");
  add_count("--max-waiting", options.max_waiting, "Most requests waiting");
  add_count("--prefill-rate", options.prefill_rate, "Prompt tokens computed in a second");
  add_count("--seed", options.seed, "Decides which requests get a fault");
  addFlag(sim, "--step-time", "TIME", options.step_time, parseDuration,
          "Fixed time of a step [10ms]");
  addFlag(sim, "--decode-time", "TIME", options.decode_time, parseDuration,
          "What each decoding request adds to a step [100us]");
  const std::function<void(const std::vector<std::string>&)> read_faults =
      [&options](const auto& faults) {
        for (const std::string& fault : faults) {
          options.faults.push_back(parseFlag("--fault", fault, sim::parseFaultRate));
        }
      };
  sim.add_option_function("--fault", read_faults, "A fault for a share of requests: cut@3=0.05")
      ->type_name("KIND=RATE");
}

// The workload checks the bounds of these flags, since they depend on its kind.
void addWorkloadFlags(CLI::App& command, trial::WorkloadOptions& options) {
  const auto count = config::countFrom(0, SIZE_MAX);
  const auto number = config::numberFrom(0, 1e9);
  addFlag(command, "--workload", "KIND", options.kind, trial::parseWorkloadKind,
          "cold, prefix, chat, fanout or trace")
      ->required();
  addFlag(command, "--rate", "N", options.rate, number, "Offers in a second")->required();
  addFlag(command, "--requests", "N", options.requests, count, "Offers to measure")->required();
  addFlag(command, "--warmup", "N", options.warmup, count,
          "Offers that go first, and are not measured [0]");
  addFlag(command, "--warmup-rate", "N", options.warmup_rate, number,
          "Their rate [the same as --rate]");
  addFlag(command, "--seed", "N", options.seed, count, "Decides the prompts and their times [1]");
  addFlag(command, "--arrivals", "KIND", options.arrivals, trial::parseArrivals,
          "For cold and prefix: [poisson] or fixed");
  addFlag(command, "--input-tokens", "N", options.input_tokens, count,
          "New tokens in a call [cold: 8192, prefix: 1200, a turn: 1000]");
  addFlag(command, "--output-tokens", "N", options.output_tokens, count,
          "Length of an answer [128]");
  addFlag(command, "--families", "N", options.families, count,
          "Prefixes [150] or system prompts [4]");
  addFlag(command, "--shared-tokens", "N", options.shared_tokens, count,
          "Length of a prefix [6000] or system prompt [3000]");
  addFlag(command, "--conversations", "N", options.conversations, count,
          "Conversations under way at any time [100]");
  addFlag(command, "--trace", "FILE", options.trace, config::parseText,
          "A trace in Mooncake's format");
  addFlag(command, "--output-scale", "N", options.output_scale, number,
          "Multiplies a trace's output lengths [1]");
}

void addTrial(CLI::App& app, Invocation& given) {
  trial::Options& options = given.trial;
  CLI::App& trials =
      *app.add_subcommand("trial", "Measure a server under load")->require_subcommand(1);
  CLI::App& run = addCommand(trials, "run", "Offer a workload at a set rate", given,
                             [&given] { return runTrial(given.trial, given.json); });
  addFlag(run, "--url", "URL", options.url, config::parseUrl, "An OpenAI-compatible server")
      ->required();
  addFlag(run, "--model", "NAME", options.model, config::parseText, "The model to ask for")
      ->required();
  addFlag(run, "--out", "DIR", options.out, config::parseText, "A new folder for the results")
      ->required();
  addWorkloadFlags(run, options.workload);
  addFlag(run, "--accounting", "KIND", options.accounting, trial::parseAccounting,
          "Count tokens by their [ids], or trust the usage");
  addFlag(run, "--max-in-flight", "N", options.max_in_flight, config::countFrom(1, 65'536),
          "With this many calls open, an offer is missed [4096]");
  addFlag(run, "--max-lag", "TIME", options.max_lag, config::parsePositiveDuration,
          "An offer that is later than this is missed [100ms]");
  addFlag(run, "--timeout", "TIME", options.timeout, config::parsePositiveDuration,
          "The longest that a call may take [10m]");
  addJsonFlag(run, given);
}

void startLog() {
  spdlog::set_default_logger(spdlog::stderr_color_mt("warmgate"));
  spdlog::set_pattern("%Y-%m-%dT%H:%M:%S.%eZ %^%l%$ %v", spdlog::pattern_time_type::utc);
  spdlog::cfg::load_env_levels();
}

int run(int argc, char** argv) {
  CLI::App app("An LLM gateway that makes a burst of calls pay for a shared prefix once.",
               "warmgate");
  app.set_version_flag("--version", "warmgate " WARMGATE_VERSION);
  app.require_subcommand(0, 1);
  Invocation given;
  addServe(app, given);
  addJsonFlag(addCommand(app, "demo", "Show the gate at work, on a simulated engine", given,
                         [&given] { return runDemo(given.json); }),
              given);
  addCheck(app, given);
  addJournal(app, given);
  addSim(app, given);
  addTrial(app, given);
  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? kExitGood : kExitUsage;
  }
  if (!given.run) {
    fmt::print(stderr, "{}", app.help());
    return kExitUsage;
  }
  return given.run();
}

} // namespace
} // namespace warmgate::cli

int main(int argc, char** argv) {
  warmgate::cli::startLog();
  try {
    return warmgate::cli::run(argc, argv);
  } catch (const std::exception& error) {
    spdlog::error("{}", error.what());
    return warmgate::cli::kExitFailed;
  }
}
