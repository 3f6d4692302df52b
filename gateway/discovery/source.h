#pragma once

#include "config/config.h"

namespace warmgate::gateway {

// Where the members of an endpoint of the config come from. Endpoints may share a source.
class DiscoverySource {
public:
  // For operators.
  struct Status {
    std::string name;
    size_t addresses = 0;
    std::string trouble; // Of the last lookup.
  };

  virtual ~DiscoverySource() = default;

  virtual void configure(const config::Config& /*config*/) {}
  // Never empty, so that no pool is ever empty.
  virtual std::vector<config::Endpoint> membersOf(const config::Endpoint& declared) const = 0;
  // False until its first lookup has ended.
  virtual bool hasResult() const { return true; }
  // It has never been able to tell which members there are.
  virtual bool isBlind() const { return false; }
  virtual std::optional<Status> status() const { return std::nullopt; }
};

// An endpoint without `discover` is its own only member.
class StaticSource final : public DiscoverySource {
public:
  std::vector<config::Endpoint> membersOf(const config::Endpoint& declared) const override {
    return {declared};
  }
};

} // namespace warmgate::gateway
