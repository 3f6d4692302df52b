#pragma once

#include "config/credential_scope.h"
#include "gateway/host/host.h"
#include "gateway/tenant/authenticator.h"
#include "gateway/tracing/exporter.h"

namespace warmgate::gateway {

// What follows from a route's endpoints.
struct RouteTraits {
  config::CredentialScope credentials;
  // Each flag is set if it holds for any endpoint. Only `prefers_provider` ignores the fallbacks.
  bool is_hosted = false;
  bool forwards_credential = false;
  bool prefers_provider = false;
  bool has_several_accounts = false; // It has a provider, and another endpoint.
  std::vector<size_t> priced_alike;  // One endpoint for each way in which its calls may be priced.
  std::shared_ptr<UsageCounters> counters;
};

// A config made ready to serve. A call keeps the one that it began with. Only its hosts ever
// change, when discovery finds others.
class ConfigSnapshot {
public:
  ConfigSnapshot(config::Config settings, const ConfigSnapshot* earlier)
      : config(std::move(settings)),
        tenants(config, earlier != nullptr ? &earlier->tenants : nullptr) {}
  // It takes over TLS contexts, accounts and counters from `earlier`. The error names the setting
  // at fault.
  static Result<std::shared_ptr<const ConfigSnapshot>> make(config::Config settings,
                                                            const ConfigSnapshot* earlier);

  const RouteTraits& traitsOf(const config::Route& route) const {
    return traits[&route - config.routes.data()];
  }
  // A host for one member of the endpoint at this position.
  Host hostFor(size_t position, config::Endpoint member) const;

  void setHosts(HostGroups groups) const;
  std::shared_ptr<const HostGroups> hosts() const;
  // The hosts of the endpoints at these positions.
  std::vector<std::shared_ptr<const Host>> hostsAt(const std::vector<size_t>& positions) const;
  // Null if none has this name. A server's name gives its first rank.
  std::shared_ptr<const Host> hostNamed(std::string_view name) const;

  const config::Config config;
  std::shared_ptr<const net::TlsContext> cluster_tls;
  std::shared_ptr<const net::TlsContext> tls;
  std::shared_ptr<const net::TlsContext> admin_tls;
  std::vector<std::shared_ptr<const net::TlsContext>> endpoint_tls; // Null for plain HTTP.
  std::optional<Collector> collector;
  std::vector<RouteTraits> traits;
  Authenticator tenants;

private:
  mutable std::mutex mutex_;
  mutable std::shared_ptr<const HostGroups> hosts_ = std::make_shared<HostGroups>();
};

} // namespace warmgate::gateway
