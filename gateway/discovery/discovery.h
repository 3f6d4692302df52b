#pragma once

#include <map>
#include <memory>

#include "config/base/result.h"
#include "gateway/discovery/source.h"
#include "gateway/net/event_loop.h"

namespace warmgate::gateway {

// The sources of one config's endpoints. Those that the next config needs too keep what they know.
class Discovery {
public:
  Discovery(net::EventLoop& loop, std::function<void()> on_change)
      : loop_(loop), on_change_(std::move(on_change)) {}

  void configure(const config::Config& config);
  // Blocks until each source has had one result, so it belongs to start-up.
  void awaitFirstResults();
  // Fails if some source has never been able to list its members.
  Result<void> checkSight() const;
  std::vector<config::Endpoint> membersOf(const config::Endpoint& declared);
  std::vector<DiscoverySource::Status> statuses() const;

private:
  net::EventLoop& loop_;
  const std::function<void()> on_change_;
  std::map<std::string, std::shared_ptr<DiscoverySource>> sources_;
  // By endpoint. After a reload that is its earlier source, until the new one has had a list.
  std::map<std::string, std::shared_ptr<DiscoverySource>> in_use_;
};

} // namespace warmgate::gateway
