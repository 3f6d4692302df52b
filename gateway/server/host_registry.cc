#include "gateway/server/host_registry.h"

#include <ranges>
#include <set>

#include "gateway/request/stored_request.h"

namespace warmgate::gateway {
namespace {

constexpr Duration kSweepInterval = std::chrono::milliseconds(250);

// Another key is another account, with another cache.
bool isSameServer(const config::Endpoint& a, const config::Endpoint& b) {
  return a.name == b.name && a.url.sameBase(b.url) && a.api_key == b.api_key &&
         a.headers == b.headers && a.engine == b.engine;
}

std::string serverOf(const config::Endpoint& member) {
  return std::string(member.serverName()) + " " + member.url.text();
}

} // namespace

HostRegistry::HostRegistry(net::EventLoop& loop, Services& services, Discovery& discovery,
                           std::deque<Worker>& workers, std::function<void()> on_checked)
    : loop_(loop), services_(services), discovery_(discovery), workers_(workers),
      on_checked_(std::move(on_checked)), next_sweep_(loop, [this](short) { dropUnused(); }) {}

// Workers must know a host before the router can name it, and the router a route before a call can.
void HostRegistry::apply(const std::shared_ptr<const ConfigSnapshot>& snapshot) {
  const std::shared_ptr<const HostGroups> earlier = services_.config.current()->hosts();
  discovery_.configure(snapshot->config);
  const router::Members members = assignHosts(*snapshot);
  journalPrices(*snapshot, members);
  services_.router.with(&Router::configure,
                        std::shared_ptr<const config::Config>(snapshot, &snapshot->config),
                        members);
  carryDrainsOver(*earlier, *snapshot);
  services_.buffers.setCapacity(snapshot->config.limits.max_buffered);
  services_.spans.configure(snapshot->collector);
  services_.config.publish(snapshot);
  pinConfigured(*snapshot, services_);
  watch(*snapshot);
}

// A new URL, key, engine or layout makes new hosts, but a drain applies to the name.
void HostRegistry::carryDrainsOver(const HostGroups& earlier, const ConfigSnapshot& snapshot) {
  std::map<std::string_view, bool> is_drained; // A server is if all its ranks are.
  std::set<router::EndpointId> ids;
  for (const auto& old : earlier | std::views::join) {
    ids.insert(old->id);
    for (const std::string_view name : {old->settings.serverName(), {old->settings.name}}) {
      is_drained.try_emplace(name, true).first->second &= old->status->isDrained();
    }
  }
  for (const auto& host : *snapshot.hosts() | std::views::join) {
    const bool stays_drained =
        is_drained[host->settings.name] || is_drained[host->settings.serverName()];
    // An address that comes back may still be known, but is another engine's.
    if (!ids.contains(host->id) &&
        (stays_drained || (host->settings.discovers() && host->status->isDrained()))) {
      services_.setDrained(*host, stays_drained);
    }
  }
}

void HostRegistry::onNews(const std::string& server, const std::optional<EngineLayout>& layout) {
  if (const auto known = layouts_.find(server);
      layout && known != layouts_.end() && std::exchange(known->second, *layout) != *layout) {
    has_new_layouts_ = true;
    next_layout_.runSoon(); // Not now, since that could destroy the checker that is calling.
  }
  checkStarted();
}

void HostRegistry::onDiscovered() {
  const std::shared_ptr<const ConfigSnapshot> snapshot = services_.config.current();
  const std::shared_ptr<const HostGroups> earlier = snapshot->hosts();
  const router::Members members = assignHosts(*snapshot);
  if (std::ranges::any_of(snapshot->config.endpoints, [](const config::Endpoint& declared) {
        return !declared.prices.entries.empty();
      })) {
    journalPrices(*snapshot, members);
  }
  services_.router.with(&Router::setMembers, members);
  carryDrainsOver(*earlier, *snapshot);
  watch(*snapshot);
}

router::Members HostRegistry::assignHosts(const ConfigSnapshot& snapshot) {
  const std::vector<config::Endpoint>& declared = snapshot.config.endpoints;
  Known known{services_.config.hosts()};
  for (const auto& [id, host] : known.by_id) {
    known.by_name.emplace(host->settings.name, host);
  }
  HostGroups groups(declared.size());
  router::Members members(declared.size());
  auto earlier_layouts = std::exchange(layouts_, {});
  has_new_layouts_ = false;
  for (size_t position = 0; position < declared.size(); ++position) {
    std::vector<config::Endpoint> ranks;
    for (const config::Endpoint& server : discovery_.membersOf(declared[position])) {
      layouts_.insert(earlier_layouts.extract(serverOf(server)));
      std::ranges::move(layouts_[serverOf(server)].membersOf(server), std::back_inserter(ranks));
    }
    for (config::Endpoint& settings : ranks) {
      const auto host = identify(snapshot.hostFor(position, settings), known);
      services_.config.publish(known.by_id[host->id] = host);
      groups[position].push_back(host);
      members[position].push_back({host->id, std::move(settings)});
    }
  }
  snapshot.setHosts(std::move(groups));
  return members;
}

// A host keeps its id and its status while it is the same server, and its connections while nothing
// about it changes.
std::shared_ptr<const Host> HostRegistry::identify(Host host, Known& known) const {
  for (auto [next, end] = known.by_name.equal_range(host.settings.name); next != end; ++next) {
    const std::shared_ptr<const Host>& earlier = next->second;
    const router::EndpointId id = earlier->id;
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
  while (known.by_id.contains(known.free_id)) {
    ++known.free_id;
  }
  host.id = known.free_id;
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
    const auto on_news = std::bind_front(&HostRegistry::onNews, this, serverOf(host->settings));
    checkers_.try_emplace(host->id, loop_, services_, host, on_news).first->second.update(host);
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
    switches_.erase(id);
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

void HostRegistry::switchRole(const router::effect::SwitchRole& order) {
  const auto host = services_.config.host(order.endpoint);
  const auto decoder = order.decoder ? services_.config.host(*order.decoder) : nullptr;
  switches_.erase(order.endpoint);
  if (host && checkers_.contains(order.endpoint)) {
    switches_.try_emplace(order.endpoint, loop_, *host, order.role, decoder.get(),
                          [this, id = order.endpoint](std::optional<config::Role> role) {
                            services_.router.with(&Router::onRoleKnown, id, role);
                          });
  }
}

void HostRegistry::checkStarted() {
  if (on_checked_ && !has_new_layouts_ &&
      std::ranges::all_of(checkers_, [](const auto& entry) { return entry.second.hasResult(); })) {
    std::exchange(on_checked_, nullptr)();
  }
}

} // namespace warmgate::gateway
