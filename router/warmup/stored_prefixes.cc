#include "router/warmup/stored_prefixes.h"

#include <algorithm>

namespace warmgate::router {
namespace {

constexpr size_t kMaxStoredBytes = 256 * kMiB;
constexpr size_t kLargestShare = 4;

// Its text may be there twice, as it came and in canonical form.
size_t bytesOf(const std::shared_ptr<const Request>& request) {
  return request ? 2 * request->body.size() : 0;
}

} // namespace

void StoredPrefixes::configure(const config::Config& config,
                               std::span<const std::shared_ptr<Pool>> pools) {
  max_bytes_ = std::min(config.limits.max_buffered / 8, kMaxStoredBytes);
  std::set<std::string> key_names;
  for (const auto& key : config.keys) {
    key_names.insert(key.name);
  }
  const bool keeps_keys = std::ranges::includes(key_names, key_names_);
  key_names_ = std::move(key_names);
  std::map<std::string, RoutePrefixes> before = std::exchange(routes_, {});
  for (const std::shared_ptr<Pool>& pool : pools) {
    const config::Route& route = pool->route();
    if (routes_.contains(route.id())) {
      continue; // An earlier route with this name shadows it.
    }
    RoutePrefixes& stored = routes_[route.id()] = std::move(before[route.id()]);
    if (stored.pool && stored.pool->route().upstream_model != route.upstream_model) {
      stored = {};
    }
    stored.pool = pool;
    stored.keeps_hot =
        route.prewarm.rewarm > 0 && std::ranges::any_of(route.endpoints, [&config](size_t at) {
          return !config.endpoints[at].metered;
        });
    while (stored.hot.entries.size() >
           (stored.keeps_hot && keeps_keys ? route.prewarm.rewarm : 0)) {
      stored.hot.dropColdest(now_);
    }
  }
  fit();
}

size_t StoredPrefixes::bytesIn(const RoutePrefixes& stored) {
  size_t bytes = 0;
  for (const Copy& copy : stored.hot.entries) {
    bytes += bytesOf(copy.request);
  }
  return bytes;
}

void StoredPrefixes::fit(RoutePrefixes* first) {
  bytes_ = pinned_bytes_ = pins_ = 0;
  for (const auto& [name, stored] : routes_) {
    pins_ += stored.pins.size();
    for (const Pin& pin : stored.pins) {
      pinned_bytes_ += bytesOf(pin.request);
    }
    bytes_ += bytesIn(stored);
  }
  bytes_ += pinned_bytes_;
  const auto shrink = [this](RoutePrefixes& stored) {
    while (bytes_ > max_bytes_ && !stored.hot.entries.empty()) {
      bytes_ -= bytesIn(stored);
      stored.hot.dropColdest(now_);
      bytes_ += bytesIn(stored);
    }
  };
  if (first != nullptr) {
    shrink(*first);
  }
  for (auto& [name, stored] : routes_) {
    shrink(stored);
  }
}

bool StoredPrefixes::keepsHot(const config::Route& route) const {
  const auto found = routes_.find(route.id());
  return found != routes_.end() && found->second.keeps_hot;
}

size_t StoredPrefixes::count(const config::Route& route, Sighting seen) {
  now_ = seen.now;
  if (!keepsHot(route)) {
    return 0;
  }
  RoutePrefixes& stored = routes_.at(route.id());
  seen.shared = 2 * seen.shared <= max_bytes_ / kLargestShare ? seen.shared : 0;
  if (stored.hot.count(seen, sketch_, stored.pool->route().prewarm.rewarm) == nullptr) {
    return 0;
  }
  fit(); // It may have taken the place of a copy.
  return seen.prompt.lastBlockWithin(seen.shared).end;
}

void StoredPrefixes::keep(const std::string& route, Hash id, std::shared_ptr<const Request> copy,
                          size_t length) {
  const auto found = routes_.find(route);
  if (found == routes_.end()) {
    return;
  }
  auto& entries = found->second.hot.entries;
  const auto hot = std::ranges::find(entries, id, [](const auto& entry) { return entry.heat.id; });
  if (hot != entries.end() && !hot->request) {
    hot->request = std::move(copy);
    hot->length = length;
    fit(&found->second);
  }
}

bool StoredPrefixes::pin(const std::string& route, Pin pin) {
  std::vector<Pin>& pins = routes_.at(route).pins;
  const auto whole = [](const Pin& each) {
    return Prefix{&each.request->read(), each.request->shareable};
  };
  if (std::ranges::any_of(pins, [&](const Pin& other) {
        return other.from_config == pin.from_config && compare(whole(other), whole(pin)).order == 0;
      })) {
    return true;
  }
  // Those of the config are in memory anyway.
  if (!pin.from_config &&
      (pinned_bytes_ + bytesOf(pin.request) > max_bytes_ || pins.size() >= kMaxPins)) {
    return false;
  }
  pins.push_back(std::move(pin));
  fit();
  return true;
}

size_t StoredPrefixes::unpin(bool from_config) {
  size_t dropped = 0;
  for (auto& [name, stored] : routes_) {
    dropped += std::erase_if(
        stored.pins, [from_config](const Pin& pin) { return pin.from_config == from_config; });
  }
  fit();
  return dropped;
}

std::vector<BackgroundPrewarm> StoredPrefixes::prewarmsFor(EndpointId endpoint, bool hot_too,
                                                           MonoTime now) const {
  std::vector<BackgroundPrewarm> prewarms;
  std::multimap<double, BackgroundPrewarm, std::greater<>> by_heat;
  for (const auto& [name, stored] : routes_) {
    if (!stored.pool->isMember(endpoint)) {
      continue;
    }
    for (const Pin& pin : stored.pins) {
      prewarms.push_back(
          {journal::PrewarmCause::Operator, stored.pool, pin.request, pin.request->shareable});
    }
    for (const auto& hot : stored.hot.entries) {
      if (hot_too && hot.request) {
        by_heat.emplace(hot.heat.at(now), BackgroundPrewarm{journal::PrewarmCause::Rewarm,
                                                            stored.pool, hot.request, hot.length});
      }
    }
  }
  for (auto& [heat, prewarm] : by_heat) {
    prewarms.push_back(std::move(prewarm));
  }
  return prewarms;
}

} // namespace warmgate::router
