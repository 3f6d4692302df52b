#pragma once

#include <string>
#include <vector>

#include "router/endpoint/membership.h"
#include "router/prefix/heavy_hitters.h"

namespace warmgate::router {

// The hottest prefixes of all routes, by their hashes alone, for operators to look at.
class HotPrefixes {
public:
  void count(const Call& call, size_t shared, const Rates& rates, MonoTime now);
  // The hottest first.
  std::vector<PrefixLoad> load(const Fleet& fleet, const Context& context) const;

private:
  struct Hot : HeatedPrefix {
    std::shared_ptr<const Fingerprint> prompt;
    int64_t tokens = 0;
    std::string route;
    std::string upstream_model;
  };

  Contenders contenders_;
  std::vector<Hot> hot_;
};

} // namespace warmgate::router
