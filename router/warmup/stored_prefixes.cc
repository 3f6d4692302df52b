#include "router/warmup/stored_prefixes.h"

#include <algorithm>

namespace warmgate::router {
namespace {

constexpr size_t kMaxRoom = 256 * kMiB;
constexpr size_t kLargestShare = 4;

// Its text may be there twice, as it came and in canonical form.
size_t bytesOf(const std::shared_ptr<const Request>& request) {
  return request ? 2 * request->body.size() : 0;
}

} // namespace

void StoredPrefixes::configure(const config::Config& config, std::span<const EndpointId> ids) {
  room_ = std::min(config.limits.max_buffered / 8, kMaxRoom);
  std::set<std::string> key_names;
  for (const auto& key : config.keys) {
    key_names.insert(key.name);
  }
  const bool keeps_keys = std::ranges::includes(key_names, key_names_);
  key_names_ = std::move(key_names);
  std::map<std::string, Shelf> earlier = std::exchange(shelves_, {});
  for (const config::Route& route : config.routes) {
    if (shelves_.contains(route.model)) {
      continue; // It is never used.
    }
    Shelf& shelf = shelves_[route.model] = std::move(earlier[route.model]);
    if (shelf.route && shelf.route->upstream_model != route.upstream_model) {
      shelf = {};
    }
    shelf.route = std::make_shared<const config::Route>(route.withEndpointIds(ids));
    shelf.keeps_hot =
        route.prewarm.rewarm > 0 && std::ranges::any_of(route.endpoints, [&config](size_t at) {
          return !config.endpoints[at].metered;
        });
    while (shelf.hot.size() > (shelf.keeps_hot && keeps_keys ? route.prewarm.rewarm : 0)) {
      dropColdest(shelf);
    }
  }
  recount();
}

void StoredPrefixes::recount() {
  bytes_ = pinned_bytes_ = pins_ = 0;
  for (const auto& [name, shelf] : shelves_) {
    pins_ += shelf.pins.size();
    for (const Pin& pin : shelf.pins) {
      bytes_ += bytesOf(pin.request);
      pinned_bytes_ += bytesOf(pin.request);
    }
    for (const Hot& hot : shelf.hot) {
      bytes_ += bytesOf(hot.request);
    }
  }
  for (auto& [name, shelf] : shelves_) {
    while (bytes_ > room_ && !shelf.hot.empty()) {
      dropColdest(shelf);
    }
  }
}

void StoredPrefixes::dropColdest(Shelf& shelf) {
  const auto coldest = coldestOf(shelf.hot, now_);
  bytes_ -= bytesOf(coldest->request);
  shelf.hot.erase(coldest);
}

bool StoredPrefixes::keepsHot(const config::Route& route) const {
  const auto found = shelves_.find(route.model);
  return found != shelves_.end() && found->second.keeps_hot;
}

size_t StoredPrefixes::count(const Call& call, size_t shared, MonoTime now) {
  now_ = now;
  if (!keepsHot(*call.route)) {
    return 0;
  }
  Shelf& shelf = shelves_.at(call.route->model);
  const size_t most = shelf.route->prewarm.rewarm;
  const bool fits = 2 * shared <= room_ / kLargestShare;
  const auto newcomer = contenders_.count(call, fits ? shared : 0, shelf.hot, most, now);
  if (!newcomer) {
    return 0;
  }
  if (shelf.hot.size() >= most) {
    dropColdest(shelf);
  }
  shelf.hot.push_back({*newcomer});
  return call.fingerprint->blocks()[newcomer->marks - 1].end;
}

void StoredPrefixes::keep(const std::string& route, Hash id, std::shared_ptr<const Request> copy,
                        size_t length) {
  const auto found = shelves_.find(route);
  if (found == shelves_.end()) {
    return;
  }
  Shelf& shelf = found->second;
  const auto hot = std::ranges::find(shelf.hot, id, [](const Hot& each) { return each.heat.id; });
  if (hot == shelf.hot.end() || hot->request) {
    return;
  }
  bytes_ += bytesOf(copy);
  hot->request = std::move(copy);
  hot->length = length;
  while (bytes_ > room_ && !shelf.hot.empty()) {
    dropColdest(shelf);
  }
}

bool StoredPrefixes::pin(const std::string& route, Pin pin) {
  std::vector<Pin>& pins = shelves_.at(route).pins;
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
      (pinned_bytes_ + bytesOf(pin.request) > room_ || pins.size() >= kMaxPins)) {
    return false;
  }
  pins.push_back(std::move(pin));
  recount();
  return true;
}

size_t StoredPrefixes::unpin(bool from_config) {
  size_t dropped = 0;
  for (auto& [name, shelf] : shelves_) {
    dropped += std::erase_if(
        shelf.pins, [from_config](const Pin& pin) { return pin.from_config == from_config; });
  }
  recount();
  return dropped;
}

std::vector<BackgroundPrewarm> StoredPrefixes::errandsFor(EndpointId endpoint, bool hot_too,
                                             MonoTime now) const {
  std::vector<BackgroundPrewarm> errands;
  std::multimap<double, BackgroundPrewarm, std::greater<>> by_heat;
  for (const auto& [name, shelf] : shelves_) {
    if (std::ranges::count(shelf.route->endpoints, endpoint) == 0) {
      continue;
    }
    for (const Pin& pin : shelf.pins) {
      errands.push_back(
          {journal::PrewarmCause::Operator, shelf.route, pin.request, pin.request->shareable});
    }
    for (const Hot& hot : shelf.hot) {
      if (hot_too && hot.request) {
        by_heat.emplace(hot.heat.at(now), BackgroundPrewarm{journal::PrewarmCause::Rewarm, shelf.route,
                                                 hot.request, hot.length});
      }
    }
  }
  for (auto& [heat, errand] : by_heat) {
    errands.push_back(std::move(errand));
  }
  return errands;
}

} // namespace warmgate::router
