#include "gateway/admin/reloader.h"

#include <algorithm>

#include <spdlog/spdlog.h>

#include "gateway/request/stored_request.h"

namespace warmgate::gateway {
namespace {

config::Problems changesThatNeedARestart(const config::Config& running,
                                         const config::Config& wanted) {
  config::Problems problems;
  const auto check = [&problems](bool same, std::string_view key) {
    if (!same) {
      problems.push_back({fmt::format("{} has changed, and that needs a restart", key)});
    }
  };
  check(running.listen == wanted.listen, "listen");
  check(running.admin_listen == wanted.admin_listen, "admin.listen");
  check(running.workers == wanted.workers, "workers");
  check(running.journal.dir == wanted.journal.dir, "journal.dir");
  check(running.journal.sync == wanted.journal.sync, "journal.sync");
  check(running.journal.rotate == wanted.journal.rotate, "journal.rotate");
  check(running.journal.compress == wanted.journal.compress, "journal.compress");
  check(running.journal.retain == wanted.journal.retain, "journal.retain");
  check(running.journal.retain_owners == wanted.journal.retain_owners, "journal.retain_owners");
  const auto membership = [](const std::optional<config::Cluster>& cluster) {
    return cluster ? std::optional(std::pair(cluster->redis, cluster->secret)) : std::nullopt;
  };
  check(membership(running.cluster) == membership(wanted.cluster), "cluster");
  return problems;
}

} // namespace

Result<std::shared_ptr<const ConfigSnapshot>> prepareSnapshot(config::Config config,
                                                              const ConfigSnapshot* earlier) {
  return ConfigSnapshot::make(std::move(config), earlier).and_then([](auto snapshot) {
    return checkPinned(*snapshot).map([&snapshot] { return snapshot; });
  });
}

Result<Reloader::Applied, config::Problems> Reloader::reload() {
  const auto snapshot = prepare();
  services_.last_reload_rejected = !snapshot;
  if (!snapshot) {
    ++services_.reloads_rejected;
    for (const config::Problem& problem : snapshot.error()) {
      spdlog::error("{}", problem.text);
    }
    spdlog::error("the reload was rejected, and nothing has changed");
    return fail(snapshot.error());
  }
  const config::Config& config = (*snapshot)->config;
  apply_(*snapshot);
  ++services_.reloads_applied;
  const Applied applied{config.digest, config::warnings(config)};
  for (const std::string& warning : applied.warnings) {
    spdlog::warn("{}", warning);
  }
  spdlog::info("reloaded: the config's digest is {}", applied.digest);
  return applied;
}

Result<std::shared_ptr<const ConfigSnapshot>, config::Problems> Reloader::prepare() const {
  auto config = load_();
  if (!config) {
    config::Problems& problems = config.error();
    if (std::ranges::any_of(problems, &config::Problem::is_unset_variable)) {
      problems.push_back(
          {"a gateway has the variables that it began with, so a new one needs a restart"});
    }
    return fail(std::move(problems));
  }
  const std::shared_ptr<const ConfigSnapshot> running = services_.config.current();
  config::Problems problems = changesThatNeedARestart(running->config, *config);
  auto snapshot = prepareSnapshot(std::move(*config), running.get());
  if (!snapshot) {
    problems.push_back({snapshot.error()});
  }
  if (!problems.empty()) {
    return fail(std::move(problems));
  }
  return std::move(*snapshot);
}

} // namespace warmgate::gateway
