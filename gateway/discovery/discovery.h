#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>

#include "config/discovery.h"
#include "gateway/net/dns/dns_lookup.h"

namespace warmgate::gateway {

// Keeps looking up the names of the endpoints that have `discover: dns`. A lookup that fails or
// finds nothing changes nothing.
class Discovery {
public:
  struct Name {
    std::string trouble; // Of the last lookup.
    bool has_result = false;
    std::optional<net::DnsLookup> lookup;
    std::optional<net::Event> next;
  };

  // `on_result` hears of each lookup, and whether it has changed the addresses.
  Discovery(net::EventLoop& loop, config::Addresses known, std::function<void(bool)> on_result)
      : loop_(loop), addresses_(std::move(known)), on_result_(std::move(on_result)) {}

  // From now on, just this config's names.
  void watch(const config::Config& config);
  const config::Addresses& addresses() const { return addresses_; }
  const std::map<std::string, Name>& names() const { return names_; }

private:
  void onAnswer(const std::string& host, Name& name, const Result<net::DnsLookup::Answer>& answer);

  net::EventLoop& loop_;
  config::Addresses addresses_;
  std::function<void(bool)> on_result_;
  std::vector<config::HostPort> resolvers_;
  std::map<std::string, Name> names_;
};

// Blocks until each name has been looked up once, so it belongs to start-up.
config::Addresses discoverOnce(const config::Config& config);

} // namespace warmgate::gateway
