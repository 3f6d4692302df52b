#include "gateway/server/host_registry.h"

#include <ranges>

#include "gateway/request/stored_request.h"

namespace warmgate::gateway {
namespace {

constexpr Duration kSweepInterval = std::chrono::milliseconds(250);

// Another key is another account, with another cache.
bool isSameServer(const config::Endpoint& a, const config::Endpoint& b) {
  return a.name == b.name && a.url.sameBase(b.url) && a.api_key == b.api_key &&
         a.engine == b.engine;
}

} // namespace

HostRegistry::HostRegistry(net::EventLoop& loop, Services& services, Discovery& discovery,
                           std::deque<Worker>& workers, std::function<void()> on_checked)
    : loop_(loop), services_(services), discovery_(discovery), workers_(workers),
      on_checked_(std::move(on_checked)), next_sweep_(loop, [this](short) { dropUnused(); }) {}

// Workers must know a host before the router can name it, and the router a route before a call can.
void HostRegistry::apply(const std::shared_ptr<const ConfigSnapshot>& snapshot) {
  const std::shared_ptr<const ConfigSnapshot> earlier = services_.config.current();
  discovery_.configure(snapshot->config);
  const router::Members members = assignHosts(*snapshot);
  journalPrices(*snapshot, members);
  services_.router.with(&Router::configure,
                        std::shared_ptr<const config::Config>(snapshot, &snapshot->config),
                        members);
  // A new URL, key or engine makes a new host, but a drain applies to the name and so carries over.
  for (const auto& host : *snapshot->hosts() | std::views::join) {
    if (const auto same_name = earlier->hostNamed(host->settings.name);
        same_name && same_name->id != host->id) {
      services_.setDrained(*host, same_name->status->isDrained());
    }
  }
  services_.buffers.setCapacity(snapshot->config.limits.max_buffered);
  services_.spans.configure(snapshot->collector);
  services_.config.publish(snapshot);
  pinConfigured(*snapshot, services_);
  watch(*snapshot);
}

void HostRegistry::onDiscovered() {
  const std::shared_ptr<const ConfigSnapshot> snapshot = services_.config.current();
  const router::Members members = assignHosts(*snapshot);
  if (std::ranges::any_of(snapshot->config.endpoints, [](const config::Endpoint& declared) {
        return declared.discovers && !declared.prices.entries.empty();
      })) {
    journalPrices(*snapshot, members);
  }
  services_.router.with(&Router::setMembers, members);
  watch(*snapshot);
}

router::Members HostRegistry::assignHosts(const ConfigSnapshot& snapshot) {
  const std::vector<config::Endpoint>& declared = snapshot.config.endpoints;
  Hosts known = services_.config.hosts();
  HostGroups groups(declared.size());
  router::Members members(declared.size());
  for (size_t position = 0; position < declared.size(); ++position) {
    for (config::Endpoint& settings : discovery_.membersOf(declared[position])) {
      const auto host = identify(snapshot.hostFor(position, settings), known);
      services_.config.publish(known[host->id] = host);
      groups[position].push_back(host);
      members[position].push_back({host->id, std::move(settings)});
    }
  }
  snapshot.setHosts(std::move(groups));
  return members;
}

// A host keeps its id and its status while it is the same server, and its connections while nothing
// about it changes.
std::shared_ptr<const Host> HostRegistry::identify(Host host, const Hosts& known) const {
  for (const auto& [id, earlier] : known) {
    if (!isSameServer(earlier->settings, host.settings) || !checkers_.contains(id)) {
      continue;
    }
    if (earlier->settings == host.settings && earlier->origin.resolvers == host.origin.resolvers) {
      return earlier;
    }
    host.id = id;
    host.status = earlier->status;
    host.origin.last_addresses = earlier->origin.last_addresses;
    return std::make_shared<const Host>(std::move(host));
  }
  while (known.contains(host.id)) {
    ++host.id;
  }
  return std::make_shared<const Host>(std::move(host));
}

// The journal has prices by the name of each member.
void HostRegistry::journalPrices(const ConfigSnapshot& snapshot, const router::Members& members) {
  std::vector<config::Endpoint> endpoints;
  std::ranges::transform(members | std::views::join, std::back_inserter(endpoints),
                         &router::Member::settings);
  services_.journal.append(journal::ConfigLoaded{snapshot.config.digest, endpoints});
}

void HostRegistry::watch(const ConfigSnapshot& snapshot) {
  members_ = 0;
  for (const auto& host : *snapshot.hosts() | std::views::join) {
    ++members_;
    checkers_.try_emplace(host->id, loop_, services_, host, [this] { checkStarted(); })
        .first->second.update(host);
    if (const auto old = listeners_.find(host->id);
        old != listeners_.end() && !old->second.serves(*host)) {
      listeners_.erase(old);
    }
    if (host->settings.kv_events) {
      listeners_.try_emplace(host->id, loop_, services_, host);
    }
  }
  refreshWorkers([this] { dropUnused(); });
}

void HostRegistry::dropUnused() {
  const std::vector<router::EndpointId> dropped = services_.router.with(&Router::dropUnused);
  for (const router::EndpointId id : dropped) {
    checkers_.erase(id);
    listeners_.erase(id);
  }
  // A worker may have just been told one of these ids. It looks that up within the same turn, so
  // the ids are free after a grace period, as in RCU.
  if (!dropped.empty()) {
    refreshWorkers([this, dropped] {
      for (const router::EndpointId id : dropped) {
        services_.config.forget(id);
      }
      refreshWorkers([] {});
    });
  }
  checkStarted();
  if (checkers_.size() > members_) {
    next_sweep_.runAfter(kSweepInterval);
  }
}

// An idle worker would otherwise keep an earlier snapshot, and its connections.
void HostRegistry::refreshWorkers(std::function<void()> then) {
  const auto count_down = std::make_shared<std::function<void()>>(
      [left = workers_.size(), then = std::move(then)]() mutable {
        if (--left == 0) {
          then();
        }
      });
  for (Worker& worker : workers_) {
    worker.loop().post([&worker, &loop = loop_, count_down] {
      worker.snapshot();
      loop.post([count_down] { (*count_down)(); });
    });
  }
}

void HostRegistry::reportEjection(const router::effect::ReportEjection& ejection) {
  if (const auto checker = checkers_.find(ejection.endpoint); checker != checkers_.end()) {
    checker->second.reportEjection(ejection);
  }
}

void HostRegistry::checkStarted() {
  if (on_checked_ &&
      std::ranges::all_of(checkers_, [](const auto& entry) { return entry.second.hasResult(); })) {
    std::exchange(on_checked_, nullptr)();
  }
}

} // namespace warmgate::gateway
