#include "gateway/discovery/dns_source.h"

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

// IPv4 is preferred, so that a dual-stack engine does not count twice. A and AAAA are separate
// queries and one may fail silently, so an answer that loses all IPv4 addresses is an error.
Result<std::vector<std::string>> hostsIn(const net::DnsLookup::Answer& answer,
                                         const std::string& name,
                                         const std::vector<std::string>& known) {
  std::set<std::string> v4;
  std::set<std::string> v6;
  for (const net::SocketAddress& address : answer.addresses) {
    (address.storage.ss_family == AF_INET ? v4 : v6).insert(net::hostPortOf(address).host);
  }
  if (v4.empty() && std::ranges::any_of(known, isIpv4)) {
    return fail(fmt::format("cannot resolve {}: the answer lacks its IPv4 addresses", name));
  }
  const std::set<std::string>& hosts = v4.empty() ? v6 : v4;
  return std::vector(hosts.begin(), hosts.end());
}

} // namespace

DnsSource::DnsSource(net::EventLoop& loop, std::string name, std::function<void()> on_change)
    : name_(std::move(name)), on_change_(std::move(on_change)),
      next_lookup_(loop, [this, &loop](short) {
        lookup_.emplace(
            loop, config::HostPort{name_, 1}, resolvers_,
            [this](const auto& answer) { onAnswer(answer); }, net::DnsLookup::Wanted::All);
      }) {
  next_lookup_.runSoon();
}

std::vector<config::Endpoint> DnsSource::membersOf(const config::Endpoint& declared) const {
  std::vector<config::Endpoint> members(std::max<size_t>(addresses_.size(), 1), declared);
  for (size_t i = 0; i < addresses_.size(); ++i) {
    members[i].name += "@" + addresses_[i];
    members[i].address = addresses_[i];
  }
  return members;
}

void DnsSource::onAnswer(const Result<net::DnsLookup::Answer>& answer) {
  has_result_ = true;
  next_lookup_.runAfter(
      std::clamp(answer ? answer->ttl : Duration(), kShortestInterval, kLongestInterval));
  const auto hosts =
      answer.and_then([this](const auto& found) { return hostsIn(found, name_, addresses_); });
  const std::string trouble = hosts ? "" : hosts.error();
  if (std::exchange(trouble_, trouble) != trouble && !hosts) {
    spdlog::warn("{}; its endpoints stay as they are", trouble);
  }
  lookup_.reset();
  if (hosts && std::exchange(addresses_, *hosts) != *hosts) {
    spdlog::info("{} has {} addresses", name_, addresses_.size());
    on_change_();
  }
}

} // namespace warmgate::gateway
