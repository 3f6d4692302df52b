#include "gateway/server/reloader.h"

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

// Another URL, key or engine makes another endpoint, but the operator drained the name.
void carryOverDrains(const ConfigSnapshot& running, const ConfigSnapshot& next, Services& services) {
  for (const auto& [id, host] : next.hosts) {
    const Host* earlier = running.hostNamed(host->settings.name);
    if (earlier != nullptr && earlier->id != id) {
      services.setDrained(*host, earlier->status->isDrained());
    }
  }
}

} // namespace

Reloader::Reloader(net::EventLoop& loop, Services& services, HostRegistry& registry, config::Loader load,
                   std::function<void()> on_applied)
    : services_(services), registry_(registry), load_(std::move(load)),
      on_applied_(std::move(on_applied)),
      discovery_(loop, services.setup.current()->discovered, [this](bool changed) {
        if (changed) {
          rediscover();
        }
      }) {
  discovery_.watch(services.setup.current()->declared);
}

Result<Reloader::Applied, config::Problems> Reloader::reload() {
  const auto setup = prepare();
  services_.last_reload_rejected = !setup;
  if (!setup) {
    ++services_.reloads_rejected;
    for (const config::Problem& problem : setup.error()) {
      spdlog::error("{}", problem.text);
    }
    spdlog::error("the reload was rejected, and nothing has changed");
    return fail(setup.error());
  }
  const config::Config& config = (*setup)->config;
  services_.journal.append(journal::ConfigLoaded{config.digest, config.endpoints});
  apply(*setup);
  discovery_.watch((*setup)->declared);
  ++services_.reloads_applied;
  const Applied applied{config.digest, config::warnings((*setup)->declared)};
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
    if (std::ranges::any_of(
            problems, [](const auto& each) { return each.text.ends_with(config::kIsNotSet); })) {
      problems.push_back(
          {"a gateway has the variables that it began with, so a new one needs a restart"});
    }
    return fail(std::move(problems));
  }
  const std::shared_ptr<const ConfigSnapshot> running = services_.setup.current();
  config::Problems problems = changesThatNeedARestart(running->config, *config);
  auto setup = ConfigSnapshot::make(std::move(*config), services_.setup.hosts(), running->keys,
                           discovery_.addresses());
  if (!setup) {
    problems.push_back({setup.error()});
  }
  if (!problems.empty()) {
    return fail(std::move(problems));
  }
  return std::move(*setup);
}

void Reloader::rediscover() {
  const std::shared_ptr<const ConfigSnapshot> running = services_.setup.current();
  const auto setup = ConfigSnapshot::make(running->declared, services_.setup.hosts(), running->keys,
                                 discovery_.addresses());
  if (!setup) {
    spdlog::error("the endpoints stay as they are: {}", setup.error());
    return;
  }
  // The journal has prices by the endpoint's name.
  const config::Config& config = (*setup)->config;
  if (std::ranges::any_of(config.endpoints, [](const auto& at) {
        return at.discovers && !at.prices.entries.empty();
      })) {
    services_.journal.append(journal::ConfigLoaded{config.digest, config.endpoints});
  }
  apply(*setup);
}

// The router must know every endpoint before a call can name it.
void Reloader::apply(const std::shared_ptr<const ConfigSnapshot>& setup) {
  services_.router->configure(setup->config, setup->ids);
  carryOverDrains(*services_.setup.current(), *setup, services_);
  services_.buffers.setCapacity(setup->config.limits.max_buffered);
  services_.spans.configure(setup->collector);
  services_.setup.publish(setup);
  pinConfigured(*setup, services_);
  registry_.adopt(setup);
  std::vector<std::shared_ptr<const config::Route>> routes;
  for (const config::Route& route : setup->routes) {
    routes.emplace_back(setup, &route);
  }
  services_.router->followDiscovery(routes);
  on_applied_();
}

} // namespace warmgate::gateway
