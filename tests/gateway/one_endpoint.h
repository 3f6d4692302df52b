#pragma once

#include "config/load.h"
#include "gateway/call/call.h"
#include "tools/bench/static_members.h"

namespace warmgate::gateway {

// A worker in front of one healthy endpoint. Nothing turns its loop but the test.
struct OneEndpoint {
  OneEndpoint(const std::string& url, journal::Writer& writer)
      : snapshot(ConfigSnapshot::make(config::fromEndpointUrls({url}).value(), nullptr).value()),
        owners(Owners::open(snapshot->config.journal).value()),
        services(snapshot, writer, *owners, control, [](const router::Effect&) {}) {
    const config::Config& config = snapshot->config;
    const auto host = std::make_shared<const Host>(snapshot->hostFor(0, config.endpoints[0]));
    services.config.publish(host);
    snapshot->setHosts({{host}});
    services.router.with(&Router::configure, router::unowned(config),
                         router::membersByPosition(config));
    services.router.with(&Router::observe, host->id, router::HealthReport{});
  }

  const std::shared_ptr<const ConfigSnapshot> snapshot;
  net::EventLoop control;
  const std::unique_ptr<Owners> owners;
  Services services;
  Worker worker{0, services, Call::make};
};

} // namespace warmgate::gateway
