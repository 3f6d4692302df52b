#include "gateway/runtime/config_snapshot.h"

#include <algorithm>

#include <fmt/core.h>

#include "config/load.h"
#include "gateway/request/stored_request.h"
#include "gateway/net/dns/address_book.h"
#include "gateway/net/tls/tls_context.h"

namespace warmgate::gateway {
namespace {

using net::TlsContext;
using SitePtr = std::shared_ptr<const Host>;

template <typename Matches>
SitePtr findSite(const Hosts& hosts, Matches matches) {
  const auto found =
      std::ranges::find_if(hosts, [&](const auto& entry) { return matches(*entry.second); });
  return found != hosts.end() ? found->second : nullptr;
}

// Another key is another account, with another cache.
bool isSameServer(const config::Endpoint& a, const config::Endpoint& b) {
  return a.name == b.name && a.url.sameBase(b.url) && a.api_key == b.api_key &&
         a.engine == b.engine;
}

router::EndpointId freeId(const Hosts& taken) {
  router::EndpointId id = 0;
  for (auto next = taken.begin(); next != taken.end() && next->first == id; ++next) {
    ++id;
  }
  return id;
}

// Contexts are shared, since reading the system's CAs is slow.
Result<std::shared_ptr<const TlsContext>> tlsFor(const config::Endpoint& endpoint,
                                                 const Hosts& known) {
  if (!endpoint.url.https) {
    return nullptr;
  }
  const SitePtr alike = findSite(known, [&endpoint](const Host& host) {
    return host.origin.tls && host.settings.tls == endpoint.tls;
  });
  return alike ? alike->origin.tls : TlsContext::make(TlsContext::Role::Client, endpoint.tls);
}

Result<SitePtr> siteFor(const config::Endpoint& endpoint, const config::Config& config,
                        const Hosts& known) {
  const SitePtr earlier = findSite(
      known, [&endpoint](const Host& host) { return isSameServer(host.settings, endpoint); });
  if (earlier && earlier->settings == endpoint && earlier->origin.resolvers == config.resolvers) {
    return earlier;
  }
  auto tls = tlsFor(endpoint, known);
  if (!tls) {
    return fail(fmt::format("endpoint {}: {}", endpoint.name, tls.error()));
  }
  return std::make_shared<const Host>(
      Host{.id = earlier ? earlier->id : freeId(known),
           .settings = endpoint,
           .origin = {.address = endpoint.url.address,
                      .authority = endpoint.url.authority,
                      .timeouts = endpoint.timeouts,
                      .tls = std::move(*tls),
                      .proxy = endpoint.proxy,
                      .resolvers = config.resolvers,
                      .last_addresses = earlier ? earlier->origin.last_addresses
                                                : std::make_shared<net::LastAddresses>(),
                      .fixed_host = endpoint.address},
           .status = earlier ? earlier->status : std::make_shared<HostStatus>()});
}

RouteTraits traitsOfRoute(const config::Config& config, const config::Route& route) {
  RouteTraits traits{{config, route}};
  for (const size_t position : route.allEndpoints()) {
    const config::Endpoint& endpoint = config.endpoints[position];
    traits.is_hosted |= config::isHosted(endpoint.engine);
    traits.forwards_credential |=
        traits.credentials.includes(endpoint, false) || traits.credentials.includes(endpoint, true);
  }
  traits.prefers_provider = std::ranges::any_of(route.endpoints, [&config](size_t position) {
    const config::Endpoint& endpoint = config.endpoints[position];
    return endpoint.isThirdParty() && !config::isSelfHosted(endpoint.engine);
  });
  return traits;
}

Result<Collector> collectorFor(const config::Tracing& tracing, const config::Config& config) {
  Collector collector{tracing,
                      {.address = tracing.url.address,
                       .authority = tracing.url.authority,
                       .proxy = tracing.proxy,
                       .resolvers = config.resolvers}};
  if (!tracing.url.https) {
    return collector;
  }
  return TlsContext::make(TlsContext::Role::Client, tracing.tls).map([&collector](auto tls) {
    collector.origin.tls = std::move(tls);
    return collector;
  });
}

} // namespace

std::string HostStatus::trouble() const {
  const std::lock_guard lock(mutex_);
  return trouble_.empty() && drained_ ? "an operator has drained it" : trouble_;
}

void HostStatus::setTrouble(std::string cause) {
  const std::lock_guard lock(mutex_);
  trouble_ = std::move(cause);
}

Result<std::shared_ptr<const ConfigSnapshot>> ConfigSnapshot::make(config::Config declared, const Hosts& known,
                                                 const Authenticator& earlier_keys,
                                                 const config::Addresses& addresses) {
  config::Config config = withDiscovered(declared, addresses);
  if (const auto guarded = config::checkPortsAreGuarded(config); !guarded) {
    return fail(guarded.error());
  }
  auto setup = std::make_shared<ConfigSnapshot>();
  if (config.tls.cert) {
    auto tls = TlsContext::make(TlsContext::Role::Server, config.tls);
    if (!tls) {
      return fail("tls: " + tls.error());
    }
    setup->tls = std::move(*tls);
  }
  if (config.cluster && config.cluster->redis.tls) {
    auto tls = TlsContext::make(TlsContext::Role::Client, config.cluster->tls);
    if (!tls) {
      return fail("cluster: " + tls.error());
    }
    setup->cluster_tls = std::move(*tls);
  }
  if (config.tracing) {
    auto collector = collectorFor(*config.tracing, config);
    if (!collector) {
      return fail("tracing: " + collector.error());
    }
    setup->collector = std::move(*collector);
  }
  Hosts all = known;
  for (const config::Endpoint& endpoint : config.endpoints) {
    const auto host = siteFor(endpoint, config, all);
    if (!host) {
      return fail(host.error());
    }
    const router::EndpointId id = setup->ids.emplace_back((*host)->id);
    setup->hosts[id] = all[id] = *host;
  }
  for (const config::Route& route : config.routes) {
    setup->routes.push_back(route.withEndpointIds(setup->ids));
    setup->traits.push_back(traitsOfRoute(config, route));
  }
  setup->keys = Authenticator(config.keys, earlier_keys);
  setup->config = std::move(config);
  setup->declared = std::move(declared);
  setup->discovered = addresses;
  if (const auto pinned = checkPinned(*setup); !pinned) {
    return fail(pinned.error());
  }
  return setup;
}

const Host* ConfigSnapshot::hostNamed(std::string_view name) const {
  return findSite(hosts, [name](const Host& host) { return host.settings.name == name; }).get();
}

const config::Route* ConfigSnapshot::findRoute(std::string_view model) const {
  const config::Route* route = config.findRoute(model);
  return route != nullptr ? &routes[route - config.routes.data()] : nullptr;
}

} // namespace warmgate::gateway
