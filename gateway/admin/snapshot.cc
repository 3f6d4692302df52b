#include "gateway/admin/snapshot.h"

#include <spdlog/spdlog.h>

#include "gateway/discovery/discovery.h"
#include "gateway/runtime/services.h"

namespace warmgate::gateway {

using journal::Code;

Snapshot takeSnapshot(Services& services, const Discovery& discovery) {
  Snapshot snapshot{.connections = services.connections.served(),
                    .connections_refused = services.connections.turnedAway(),
                    .reloads_applied = services.reloads_applied,
                    .reloads_rejected = services.reloads_rejected,
                    .last_reload_rejected = services.last_reload_rejected,
                    .config_digest = services.setup.current()->config.digest,
                    .journal = services.journal.stats(),
                    .owners_unsynced = services.owners.unsynced(),
                    .expenses = services.expenses.totals(),
                    .savings = services.savings.totals(),
                    .spans = services.spans.counts()};
  snapshot.load = services.router->load();
  if (!snapshot.load.isConsistent()) {
    spdlog::error("internal: the waits by reason do not sum to the calls that are waiting");
  }
  for (const router::EndpointLoad& endpoint : snapshot.load.endpoints) {
    const auto host = services.setup.host(endpoint.id);
    snapshot.endpoints.push_back(
        {host->settings.location(), host->status->trouble(), host->status->isDrained(),
         host->settings.kv_events ? std::optional(host->status->kv_events) : std::nullopt});
  }
  snapshot.cluster = services.cluster;
  for (const auto& [host, name] : discovery.names()) {
    const auto found = discovery.addresses().find(host);
    snapshot.discovery.push_back(
        {host, found != discovery.addresses().end() ? found->second.size() : 0, name.trouble});
  }
  // Bodies that wait unread have not reached the router.
  const BufferBudget::Use buffers = services.buffers.use();
  snapshot.buffered_bytes = buffers.bytes;
  snapshot.router_locked = services.router.timeLocked();
  snapshot.load.waiting += buffers.waiting;
  snapshot.load.waiting_by_reason[static_cast<size_t>(Code::MemoryPressure)] += buffers.waiting;
  return snapshot;
}

} // namespace warmgate::gateway
