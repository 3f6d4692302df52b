#include "gateway/discovery/discovery.h"

#include <algorithm>
#include <set>

#include <spdlog/spdlog.h>

namespace warmgate::gateway {
namespace {

constexpr Duration kShortestInterval = std::chrono::seconds(1);
constexpr Duration kLongestInterval = std::chrono::seconds(5);

bool isIpv4(const std::string& host) {
  return host.find(':') == std::string::npos;
}

// An engine that has both kinds of address must not count twice. The two kinds come from two
// queries, and nothing tells if only one of those failed.
Result<std::vector<std::string>> hostsIn(const net::DnsLookup::Answer& answer,
                                         const std::string& name, const config::Addresses& known) {
  std::set<std::string> v4;
  std::set<std::string> v6;
  for (const net::SocketAddress& address : answer.addresses) {
    (address.storage.ss_family == AF_INET ? v4 : v6).insert(net::hostPortOf(address).host);
  }
  if (const auto before = known.find(name);
      v4.empty() && before != known.end() && std::ranges::any_of(before->second, isIpv4)) {
    return fail(fmt::format("cannot resolve {}: the answer lacks its IPv4 addresses", name));
  }
  const std::set<std::string>& hosts = v4.empty() ? v6 : v4;
  return std::vector(hosts.begin(), hosts.end());
}

} // namespace

void Discovery::watch(const config::Config& config) {
  resolvers_ = config.resolvers;
  std::set<std::string> wanted;
  for (const config::Endpoint& endpoint : config.endpoints) {
    if (endpoint.discovers) {
      wanted.insert(endpoint.url.address.host);
    }
  }
  const auto is_unwanted = [&wanted](const auto& entry) { return !wanted.contains(entry.first); };
  std::erase_if(names_, is_unwanted);
  std::erase_if(addresses_, is_unwanted);
  for (const std::string& host : wanted) {
    Name& name = names_[host];
    if (!name.next) {
      name.next.emplace(loop_, [this, host, &name](short) {
        name.lookup.emplace(
            loop_, config::HostPort{host, 1}, resolvers_,
            [this, host, &name](const auto& answer) { onAnswer(host, name, answer); },
            net::DnsLookup::Wanted::All);
      });
      name.next->runSoon();
    }
  }
}

void Discovery::onAnswer(const std::string& host, Name& name,
                         const Result<net::DnsLookup::Answer>& answer) {
  name.has_result = true;
  name.next->runAfter(
      std::clamp(answer ? answer->ttl : Duration(), kShortestInterval, kLongestInterval));
  const auto hosts =
      answer.and_then([&](const auto& found) { return hostsIn(found, host, addresses_); });
  const std::string trouble = hosts ? "" : hosts.error();
  if (std::exchange(name.trouble, trouble) != trouble && !hosts) {
    spdlog::warn("{}; its endpoints stay as they are", trouble);
  }
  const bool changed = hosts && std::exchange(addresses_[host], *hosts) != *hosts;
  if (changed) {
    spdlog::info("{} has {} addresses", host, addresses_[host].size());
  }
  name.lookup.reset();
  on_result_(changed);
}

config::Addresses discoverOnce(const config::Config& config) {
  net::EventLoop loop;
  Discovery discovery(loop, {}, [&loop](bool) { loop.stop(); });
  discovery.watch(config);
  while (!std::ranges::all_of(discovery.names(),
                              [](const auto& name) { return name.second.has_result; })) {
    loop.run();
  }
  return discovery.addresses();
}

} // namespace warmgate::gateway
