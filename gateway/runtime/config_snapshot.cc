#include "gateway/runtime/config_snapshot.h"

#include <algorithm>
#include <ranges>

#include <fmt/core.h>

#include "config/load.h"
#include "gateway/net/dns/address_book.h"
#include "gateway/net/tls/tls_context.h"

namespace warmgate::gateway {
namespace {

using net::TlsContext;

// Contexts are shared, since reading the system's CAs is slow.
Result<std::shared_ptr<const TlsContext>>
tlsFor(const config::Endpoint& endpoint, std::initializer_list<const ConfigSnapshot*> known) {
  if (!endpoint.url.https) {
    return nullptr;
  }
  for (const ConfigSnapshot* snapshot : known) {
    for (size_t i = 0; snapshot != nullptr && i < snapshot->endpoint_tls.size(); ++i) {
      if (snapshot->endpoint_tls[i] && snapshot->config.endpoints[i].tls == endpoint.tls) {
        return snapshot->endpoint_tls[i];
      }
    }
  }
  return TlsContext::make(TlsContext::Role::Client, endpoint.tls);
}

RouteTraits traitsOfRoute(const config::Config& config, const config::Route& route) {
  RouteTraits traits{{config, route}};
  for (const size_t position : route.allEndpoints()) {
    const config::Endpoint& endpoint = config.endpoints[position];
    traits.is_hosted |= endpoint.profile().isHosted();
    traits.has_several_accounts |= endpoint.isThirdParty() && route.allEndpoints().size() > 1;
    if (std::ranges::none_of(traits.priced_alike, [&](size_t other) {
          return config.endpoints[other].prices == endpoint.prices &&
                 config.endpoints[other].metered == endpoint.metered &&
                 route.modelAt(other) == route.modelAt(position);
        })) {
      traits.priced_alike.push_back(position);
    }
    traits.forwards_credential |=
        traits.credentials.includes(endpoint, config::ApiFamily::OpenAi) ||
        traits.credentials.includes(endpoint, config::ApiFamily::Anthropic);
  }
  traits.prefers_provider = std::ranges::any_of(route.endpoints, [&config](size_t position) {
    const config::Endpoint& endpoint = config.endpoints[position];
    return endpoint.isThirdParty() && !endpoint.profile().is_self_hosted;
  });
  return traits;
}

std::shared_ptr<UsageCounters> countersFor(const config::Route& route,
                                           const ConfigSnapshot* earlier) {
  for (size_t i = 0; earlier != nullptr && i < earlier->traits.size(); ++i) {
    if (earlier->config.routes[i].id() == route.id()) {
      return earlier->traits[i].counters;
    }
  }
  return std::make_shared<UsageCounters>();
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

Result<std::shared_ptr<const ConfigSnapshot>> ConfigSnapshot::make(config::Config settings,
                                                                   const ConfigSnapshot* earlier) {
  if (const auto guarded = config::checkPortsAreGuarded(settings); !guarded) {
    return fail(guarded.error());
  }
  auto snapshot = std::make_shared<ConfigSnapshot>(std::move(settings), earlier);
  const config::Config& config = snapshot->config;
  std::shared_ptr<const TlsContext> issuer_tls; // Made only to check its CA.
  const auto load = [](auto& context, std::string_view setting, TlsContext::Role role,
                       const config::Tls* files) -> Result<void> {
    auto made = files != nullptr ? TlsContext::make(role, *files) : nullptr;
    context = made.value_or(nullptr);
    return made ? Result<void>() : fail(fmt::format("{}: {}", setting, made.error()));
  };
  using enum TlsContext::Role;
  const auto& cluster = config.cluster;
  for (const Result<void>& loaded :
       {load(snapshot->tls, "tls", Server, config.tls.cert ? &config.tls : nullptr),
        load(snapshot->admin_tls, "admin.tls", Server,
             config.admin.tls.cert ? &config.admin.tls : nullptr),
        load(snapshot->cluster_tls, "cluster", Client,
             cluster && cluster->redis.tls ? &cluster->tls : nullptr),
        load(issuer_tls, "jwt", Client,
             config.jwt && config.jwt->tls.ca ? &config.jwt->tls : nullptr)}) {
    if (!loaded) {
      return fail(loaded.error());
    }
  }
  if (config.tracing) {
    auto collector = collectorFor(*config.tracing, config);
    if (!collector) {
      return fail("tracing: " + collector.error());
    }
    snapshot->collector = std::move(*collector);
  }
  for (const config::Route& route : config.routes) {
    snapshot->traits.push_back(traitsOfRoute(config, route));
    snapshot->traits.back().counters = countersFor(route, earlier);
  }
  for (const config::Endpoint& endpoint : snapshot->config.endpoints) {
    auto tls = tlsFor(endpoint, {earlier, snapshot.get()});
    if (!tls) {
      return fail(fmt::format("endpoint {}: {}", endpoint.name, tls.error()));
    }
    snapshot->endpoint_tls.push_back(std::move(*tls));
  }
  return snapshot;
}

Host ConfigSnapshot::hostFor(size_t position, config::Endpoint member) const {
  http::Origin origin{.address = member.url.address,
                      .authority = member.url.authority,
                      .timeouts = member.timeouts,
                      .tls = endpoint_tls[position],
                      .proxy = member.proxy,
                      .resolvers = config.resolvers,
                      .last_addresses = std::make_shared<net::LastAddresses>(),
                      .fixed_host = member.address};
  return {.settings = std::move(member), .origin = std::move(origin)};
}

void ConfigSnapshot::setHosts(HostGroups groups) const {
  const std::lock_guard lock(mutex_);
  hosts_ = std::make_shared<const HostGroups>(std::move(groups));
}

std::shared_ptr<const HostGroups> ConfigSnapshot::hosts() const {
  const std::lock_guard lock(mutex_);
  return hosts_;
}

std::vector<std::shared_ptr<const Host>>
ConfigSnapshot::hostsAt(const std::vector<size_t>& positions) const {
  const std::shared_ptr<const HostGroups> groups = hosts();
  std::vector<std::shared_ptr<const Host>> found;
  for (const size_t position : positions) {
    std::ranges::copy(groups->at(position), std::back_inserter(found));
  }
  return found;
}

std::shared_ptr<const Host> ConfigSnapshot::hostNamed(std::string_view name) const {
  const std::shared_ptr<const HostGroups> groups = hosts();
  for (const std::shared_ptr<const Host>& host : *groups | std::views::join) {
    if (host->settings.isNamed(name)) {
      return host;
    }
  }
  return nullptr;
}

} // namespace warmgate::gateway
