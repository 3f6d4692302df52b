#include "gateway/server/host_registry.h"

#include <algorithm>
#include <set>

namespace warmgate::gateway {
namespace {

constexpr Duration kSweepInterval = std::chrono::milliseconds(250);

} // namespace

HostRegistry::HostRegistry(net::EventLoop& loop, Services& services, std::function<void()> on_probed)
    : loop_(loop), services_(services), on_probed_(std::move(on_probed)),
      next_sweep_(loop, [this](short) { dropUnused(); }) {
  adopt(services.setup.current());
}

void HostRegistry::adopt(const std::shared_ptr<const ConfigSnapshot>& setup) {
  setups_.push_back(setup);
  for (const auto& [id, host] : setup->hosts) {
    probers_.try_emplace(id, loop_, services_, host, [this] { checkStarted(); })
        .first->second.update(host);
    if (const auto old = listeners_.find(id);
        old != listeners_.end() && !old->second.serves(*host)) {
      listeners_.erase(old);
    }
    if (host->settings.kv_events) {
      listeners_.try_emplace(id, loop_, services_, host);
    }
  }
  dropUnused();
}

void HostRegistry::reportEjection(router::EndpointId endpoint, bool ejected) {
  if (const auto prober = probers_.find(endpoint); prober != probers_.end()) {
    prober->second.reportEjection(ejected);
  }
}

void HostRegistry::checkStarted() {
  if (on_probed_ &&
      std::ranges::all_of(probers_, [](const auto& entry) { return entry.second.hasResult(); })) {
    std::exchange(on_probed_, nullptr)();
  }
}

void HostRegistry::dropUnused() {
  std::erase_if(setups_, [](const auto& setup) { return setup.expired(); });
  std::set<router::EndpointId> in_use;
  for (const auto& weak : setups_) {
    if (const auto setup = weak.lock()) {
      in_use.insert(setup->ids.begin(), setup->ids.end());
    }
  }
  for (auto next = probers_.begin(); next != probers_.end();) {
    const router::EndpointId id = next++->first;
    if (!in_use.contains(id) && services_.router->forget(id)) {
      probers_.erase(id);
      listeners_.erase(id);
      services_.setup.forget(id);
      services_.models.forget(id);
    }
  }
  checkStarted();
  if (probers_.size() > services_.setup.current()->hosts.size()) {
    next_sweep_.runAfter(kSweepInterval);
  }
}

} // namespace warmgate::gateway
