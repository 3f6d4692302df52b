#pragma once

#include <map>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "router/gate/warmer.h"
#include "router/prefix/heavy_hitters.h"

namespace warmgate::router {

// The prefixes whose text is kept in memory, so that an endpoint can be warmed without a call at
// hand: each route's hottest, and those that operators have pinned.
class StoredPrefixes {
public:
  static constexpr size_t kMaxPins = 128; // For each route.

  struct Pin {
    std::shared_ptr<const Request> request;
    bool from_config = false;
  };

  // A route keeps its prefixes while it has the same `model` and `upstream_model`. Removing a key
  // drops all the hot ones, since some may hold that tenant's text.
  void configure(const config::Config& config, std::span<const std::shared_ptr<Pool>> pools);

  bool keepsHot(const config::Route& route) const;
  // Returns the length of a prefix that has become hot enough to keep, or 0.
  size_t count(const config::Route& route, Sighting seen);
  // The copy of the prefix with this `id` that `count` asked for.
  void keep(const std::string& route, Hash id, std::shared_ptr<const Request> copy, size_t length);

  // False if the limit on pins, or on their bytes, has been reached.
  bool pin(const std::string& route, Pin pin);
  size_t unpin(bool from_config);

  // For one of its routes' own endpoints: the pinned ones, and then the hottest first.
  std::vector<BackgroundPrewarm> prewarmsFor(EndpointId endpoint, bool hot_too, MonoTime now) const;
  bool hasPins() const { return pins_ > 0; }
  size_t bytes() const { return bytes_; }

private:
  struct Copy {
    std::shared_ptr<const Request> request; // Null until the copy has come.
    size_t length = 0;
  };

  struct RoutePrefixes {
    std::shared_ptr<Pool> pool;
    bool keeps_hot = false;
    HeavyHitters<Copy> hot;
    std::vector<Pin> pins;
  };

  // Drops hot prefixes, those of `first` first, until the rest fit.
  void fit(RoutePrefixes* first = nullptr);
  static size_t bytesIn(const RoutePrefixes& stored);

  std::map<std::string, RoutePrefixes> routes_;
  HeatSketch sketch_;
  MonoTime now_;
  size_t max_bytes_ = 0;
  size_t bytes_ = 0;
  size_t pinned_bytes_ = 0;
  size_t pins_ = 0;
  std::set<std::string> key_names_;
};

} // namespace warmgate::router
