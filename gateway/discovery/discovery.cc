#include "gateway/discovery/discovery.h"

#include <algorithm>

#include <fmt/core.h>

#include "gateway/discovery/dns_source.h"
#include "gateway/discovery/file_source.h"
#include "gateway/discovery/kubernetes_source.h"

namespace warmgate::gateway {
namespace {

// Endpoints with the same key share a source.
std::string sourceKeyOf(const config::Endpoint& endpoint) {
  std::string key = fmt::format("{} {}", static_cast<int>(endpoint.discover),
                                endpoint.discovers() ? endpoint.sourceName() : "");
  if (const std::optional<config::Kubernetes>& at = endpoint.kubernetes) {
    key += fmt::format(" {} {} {} {} {}", at->api.text(), at->account.native(), at->port,
                       at->role_label, endpoint.url.address.port);
  }
  return key;
}

std::unique_ptr<DiscoverySource> makeSource(const config::Endpoint& endpoint,
                                            const config::Config& config, net::EventLoop& loop,
                                            const std::function<void()>& on_change) {
  if (endpoint.kubernetes) {
    return std::make_unique<KubernetesSource>(loop, endpoint, *endpoint.kubernetes,
                                              config.resolvers, on_change);
  }
  if (endpoint.discover == config::Discover::File) {
    return std::make_unique<FileSource>(loop, endpoint, on_change);
  }
  if (endpoint.discover == config::Discover::Dns) {
    return std::make_unique<DnsSource>(loop, endpoint.url.address.host, on_change);
  }
  return std::make_unique<StaticSource>();
}

} // namespace

void Discovery::configure(const config::Config& config) {
  auto earlier = std::exchange(sources_, {});
  auto used_before = std::exchange(in_use_, {});
  for (const config::Endpoint& endpoint : config.endpoints) {
    const std::string key = sourceKeyOf(endpoint);
    sources_.insert(earlier.extract(key));
    std::shared_ptr<DiscoverySource>& source = sources_[key];
    source = source ? std::move(source) : makeSource(endpoint, config, loop_, on_change_);
    source->configure(config);
    in_use_.insert(used_before.extract(endpoint.name));
  }
}

void Discovery::awaitFirstResults() {
  loop_.runUntil([this] {
    return std::ranges::all_of(sources_,
                               [](const auto& entry) { return entry.second->hasResult(); });
  });
}

Result<void> Discovery::checkSight() const {
  for (const auto& [key, source] : sources_) {
    if (source->isBlind()) {
      return fail(source->status().value_or(DiscoverySource::Status()).trouble);
    }
  }
  return {};
}

std::vector<config::Endpoint> Discovery::membersOf(const config::Endpoint& declared) {
  const std::shared_ptr<DiscoverySource>& own = sources_.at(sourceKeyOf(declared));
  std::shared_ptr<DiscoverySource>& used = in_use_[declared.name];
  if (!used || !own->isBlind() || !used->status()) {
    used = own;
  }
  return used->membersOf(declared);
}

std::vector<DiscoverySource::Status> Discovery::statuses() const {
  std::vector<DiscoverySource::Status> statuses;
  for (const auto& [key, source] : sources_) {
    if (auto status = source->status()) {
      statuses.push_back(std::move(*status));
    }
  }
  return statuses;
}

} // namespace warmgate::gateway
