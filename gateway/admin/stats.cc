#include "gateway/admin/stats.h"

namespace warmgate::gateway {

using journal::Code;

Stats takeStats(Services& services, const Discovery& discovery) {
  Stats stats{.connections = services.connections.served(),
              .connections_refused = services.connections.turnedAway(),
              .reloads_applied = services.reloads_applied,
              .reloads_rejected = services.reloads_rejected,
              .last_reload_rejected = services.last_reload_rejected,
              .config_digest = services.config.current()->config.digest,
              .journal = services.journal.stats(),
              .owners_unsynced = services.owners.unsynced(),
              .expenses = services.expenses.totals(),
              .savings = services.savings.totals(),
              .spans = services.spans.counts()};
  stats.load = services.router.with(&Router::load);
  for (const router::EndpointLoad& endpoint : stats.load.endpoints) {
    const auto host = services.config.host(endpoint.id);
    stats.endpoints.push_back(
        {host->settings.location(), host->status->trouble(), host->status->isDrained(),
         host->settings.kv_events ? std::optional(host->status->kv_events) : std::nullopt});
  }
  stats.cluster = services.cluster;
  stats.discovery = discovery.statuses();
  // Bodies that wait unread have not reached the router.
  const BufferBudget::Use buffers = services.buffers.use();
  stats.buffered_bytes = buffers.bytes;
  stats.router_locked = services.router.timeLocked();
  stats.load.waiting += buffers.waiting;
  stats.load.waiting_by_reason[static_cast<size_t>(Code::MemoryPressure)] += buffers.waiting;
  return stats;
}

} // namespace warmgate::gateway
