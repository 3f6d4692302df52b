#pragma once

#include <atomic>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "config/config.h"
#include "config/credential_scope.h"
#include "config/discovery.h"
#include "config/base/result.h"
#include "gateway/host/kv_event_counts.h"
#include "gateway/http/client/origin.h"
#include "gateway/tenant/authenticator.h"
#include "gateway/tracing/collector.h"
#include "router/effects.h"

namespace warmgate::gateway {

// What calls and probes tell each other of one endpoint, from any thread.
class HostStatus {
public:
  void noteHeard() {
    if (!heard_.load(std::memory_order_relaxed)) {
      heard_ = true;
    }
  }
  // Whether it has sent a call anything since this was last asked.
  bool takeHeard() { return heard_.exchange(false); }

  // Why it is not up. Empty if it is.
  std::string trouble() const;
  void setTrouble(std::string cause);
  bool isDrained() const { return drained_; }
  void setDrained(bool drained) { drained_ = drained; }

  // It has refused a call that asked for usage, and served the same call without.
  bool refusesUsage() const { return refuses_usage_; }
  // True the first time.
  bool noteRefusesUsage() { return !refuses_usage_.exchange(true); }

  KvEventCounts kv_events; // For the control loop alone.

private:
  std::atomic<bool> heard_{false};
  std::atomic<bool> drained_{false};
  std::atomic<bool> refuses_usage_{false};
  mutable std::mutex mutex_;
  std::string trouble_;
};

// An endpoint as one config describes it. Its id and its status outlast reloads.
struct Host {
  router::EndpointId id = 0;
  config::Endpoint settings;
  http::Origin origin;
  std::shared_ptr<HostStatus> status;
};

using Hosts = std::map<router::EndpointId, std::shared_ptr<const Host>>;

// What follows from a route's endpoints.
struct RouteTraits {
  config::CredentialScope credentials;
  // Each of these holds for any of them. Only the last leaves out the fallbacks.
  bool is_hosted = false;
  bool forwards_credential = false;
  bool prefers_provider = false;
};

// A config made ready to serve. It never changes, and a call keeps the one that it began with.
struct ConfigSnapshot {
  // A host of `known` is taken over if its name, URL, key and engine are the same. The error names
  // the setting at fault.
  static Result<std::shared_ptr<const ConfigSnapshot>> make(config::Config declared, const Hosts& known = {},
                                                   const Authenticator& earlier_keys = {},
                                                   const config::Addresses& addresses = {});

  // The first route that matches, or null.
  const config::Route* findRoute(std::string_view model) const;
  const RouteTraits& traitsOf(const config::Route& route) const {
    return traits[&route - routes.data()];
  }
  // Null if no endpoint has this name.
  const Host* hostNamed(std::string_view name) const;
  const Host& host(router::EndpointId id) const { return *hosts.at(id); }

  config::Config declared; // As it was written.
  config::Addresses discovered;
  config::Config config; // With the endpoints that were discovered.
  std::shared_ptr<const net::TlsContext> cluster_tls;
  std::shared_ptr<const net::TlsContext> tls;
  std::optional<Collector> collector;
  std::vector<router::EndpointId> ids; // Of `config.endpoints`.
  std::vector<config::Route> routes;   // Those of `config`, with ids in place of positions.
  std::vector<RouteTraits> traits;     // Of `routes`.
  Hosts hosts;
  Authenticator keys;
};

} // namespace warmgate::gateway
