#pragma once

#include "gateway/discovery/source.h"
#include "gateway/net/dns/dns_lookup.h"

namespace warmgate::gateway {

// Keeps looking up one name. A lookup that fails or finds nothing changes nothing.
class DnsSource final : public DiscoverySource {
public:
  DnsSource(net::EventLoop& loop, std::string name, std::function<void()> on_change);

  void configure(const config::Config& config) override { resolvers_ = config.resolvers; }
  // One for each address, called NAME@ADDRESS. Until there is one, the endpoint stays as it is.
  std::vector<config::Endpoint> membersOf(const config::Endpoint& declared) const override;
  bool hasResult() const override { return has_result_; }
  std::optional<Status> status() const override {
    return Status{name_, addresses_.size(), trouble_};
  }

private:
  void onAnswer(const Result<net::DnsLookup::Answer>& answer);

  const std::string name_;
  const std::function<void()> on_change_;
  std::vector<config::HostPort> resolvers_;
  std::vector<std::string> addresses_; // Sorted.
  std::string trouble_;
  bool has_result_ = false;
  std::optional<net::DnsLookup> lookup_;
  net::Event next_lookup_;
};

} // namespace warmgate::gateway
