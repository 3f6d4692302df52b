#include "tools/cli/preflight_command.h"

#include <algorithm>
#include <ranges>

#include <spdlog/spdlog.h>

#include "config/values.h"
#include "tools/cli/commands.h"
#include "tools/preflight/preflight.h"

namespace warmgate::cli {
namespace {

struct Arguments {
  std::filesystem::path file;
  preflight::Options options;
  bool json = false;
};

Result<void> checkHasRing(const config::Config& config, const preflight::Options& options) {
  const auto has = [&](bool prefills) {
    return std::ranges::any_of(config.endpoints, [&](const config::Endpoint& endpoint) {
      return config::globMatches(options.only, endpoint.name) &&
             ((endpoint.role == config::Role::Prefill) == prefills ||
              endpoint.role == config::Role::Auto);
    });
  };
  if (options.ring && !(has(true) && has(false))) {
    return fail("--ring needs an endpoint whose role is prefill, and one that can decode, among "
                "those that are checked");
  }
  return {};
}

int runPreflight(const Arguments& given) {
  const auto snapshot = loadSnapshot(given.file);
  const auto ready = snapshot.and_then([&given](const auto& made) {
    return checkNames(*made, given.options).and_then([&] {
      return checkHasRing(made->config, given.options);
    });
  });
  if (!ready) {
    fmt::print(stderr, "{}\n", ready.error());
    return kExitUsage;
  }
  trial::Session session;
  const preflight::Report report = preflight::run(session, **snapshot, given.options, logProgress);
  fmt::print("{}", given.json ? report.json().pretty() : report.text());
  return report.passed() ? kExitGood : kExitFailed;
}

} // namespace

Result<std::shared_ptr<const gateway::ConfigSnapshot>>
loadSnapshot(const std::filesystem::path& file) {
  auto config = config::loadFile(file);
  if (config) {
    return preflight::prepare(*config);
  }
  std::string lines;
  for (const config::Problem& problem : config.error()) {
    lines += (lines.empty() ? "" : "\n") + problem.text;
  }
  return fail(lines);
}

Result<void> checkNames(const gateway::ConfigSnapshot& snapshot,
                        const preflight::Options& options) {
  if (std::ranges::none_of(*snapshot.hosts() | std::views::join, [&options](const auto& host) {
        return config::globMatches(options.only, host->settings.name);
      })) {
    return fail("--only: no endpoint matches " + config::quote(options.only));
  }
  for (const std::string& model : options.models) {
    if (snapshot.config.findRoute(model) == nullptr) {
      return fail("--model: no route matches " + config::quote(model));
    }
  }
  return {};
}

void logProgress(std::string_view line) {
  spdlog::info("{}", line);
}

void addPreflight(Command app) {
  const auto given = std::make_shared<Arguments>();
  preflight::Options& options = given->options;
  const Command command =
      app.add("preflight", "Test the live endpoints", "preflight -c warmgate.yaml",
              [given] { return runPreflight(*given); });
  command.value("-c,--config", "FILE", given->file, config::parseText, "The YAML config")
      .required();
  command.values("--model", "NAME", options.models, config::parseText,
                 "What to ask for on a route that is a glob; may be repeated");
  command.value("--only", "GLOB", options.only, config::parseText,
                "Check only the endpoints of these names");
  command.toggle("--ring", options.ring,
                 "Hand a prompt off along each path from a prefill endpoint");
  command.toggle("--spend", options.spends, "Send calls to metered endpoints too");
  command.value("--timeout", "TIME", options.timeout, config::parsePositiveDuration,
                "The longest that a request may take [2m]");
  command.json(given->json);
}

} // namespace warmgate::cli
