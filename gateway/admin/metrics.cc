#include <functional>
#include <set>
#include <span>

#include <fmt/format.h>

#include "config/base/assertion.h"
#include "gateway/admin/exposition.h"
#include "gateway/admin/key_views.h"
#include "gateway/admin/stats.h"
#include "gateway/runtime/log_queue.h"

namespace warmgate::gateway {
namespace {

void writeReasons(Exposition& out, const CodeCounts& counts,
                  bool (*belongs)(const journal::CodeInfo&)) {
  for (const journal::CodeInfo& code : journal::codes()) {
    if (belongs(code)) {
      out.sample("reason", code.name, counts[static_cast<size_t>(code.code)]);
    }
  }
}

void writeCalls(Exposition& out, const router::Load& load) {
  const router::Counters& counters = load.counters;
  out.gauge("requests_running", "Calls that an endpoint is working on.", load.running);
  out.family("gauge", "requests_waiting_by_reason", "Calls that are waiting.");
  out.samplesBy<journal::Code>("reason", load.waiting_by_reason);
  out.family("counter", "requests_total", "Calls that have ended.");
  out.samplesBy<journal::Terminal>("terminal", counters.terminals);
  out.family("counter", "request_refusals_total", "Calls that Warmgate turned away.");
  writeReasons(out, counters.reasons, isRefusal);
  out.family("counter", "request_failures_total", "Calls that failed.");
  writeReasons(out, counters.reasons, isFailure);
  out.family("counter", "request_cancellations_total",
             "Calls that their client or a stop cut off.");
  writeReasons(out, counters.reasons, isCancellation);
  out.family("counter", "failed_attempts_total", "Attempts that were followed by another.");
  writeReasons(out, counters.failed_attempts, endsAttempts);
  out.counter("moves_total", "Queued calls that moved to another endpoint.", counters.moves);
  out.family("counter", "retries_total", "Failed attempts that another endpoint could take over.");
  out.sample("outcome", "made", counters.retries);
  out.sample("outcome", "over_budget", counters.retries_denied);
  out.histogram("request_duration_seconds", "From a call's first byte to its end.",
                counters.duration);
  out.histogram("ttft_seconds", "From a streamed call's first byte to its first output.",
                counters.ttft);
  out.family("counter", "tokens_total", "Tokens that endpoints reported for calls.");
  out.sample("kind", "input", counters.input_tokens);
  out.sample("kind", "cache_read", counters.cache_read_tokens);
  out.sample("kind", "cache_write", counters.cache_write_tokens);
  out.sample("kind", "output", counters.output_tokens);
  out.counter("cache_hit_tokens_total", "Prompt tokens that came from a cache.",
              counters.hit_tokens);
  out.counter("cache_reachable_tokens_total",
              "Prompt tokens of the same calls that some endpoint had cached.",
              counters.reachable_tokens);
}

void writeGate(Exposition& out, const router::Counters& counters) {
  out.family("counter", "gate_verdicts_total", "Ended calls, by the gate's verdict.");
  out.samplesBy<journal::Verdict>("gate", counters.verdicts);
  out.histogram("held_seconds", "Time at the gate, of the calls that it held.", counters.held);
  out.family("counter", "prewarms_total", "Pre-warms that have ended.");
  out.samplesBy<journal::Ending>("ended", counters.prewarms);
  out.counter("prewarm_input_tokens_total", "Prompt tokens of answered pre-warms.",
              counters.prewarm_input_tokens);
  out.counter("restore_fallbacks_total", "Calls that went on after a failed slot copy.",
              counters.restore_fallbacks);
}

void writeAccounts(Exposition& out, const Expenses::Totals& expenses,
                   const Savings::Totals& savings) {
  const journal::Usage& unreported = expenses.unreported;
  out.family("counter", "unreported_tokens_total", "Tokens that estimates add to those reported.");
  out.sample("kind", "input", unreported.input_tokens.value_or(0));
  out.sample("kind", "cache_read", unreported.cache_read_tokens.value_or(0));
  out.sample("kind", "cache_write", unreported.cache_write_tokens.value_or(0));
  out.sample("kind", "output", unreported.output_tokens.value_or(0));
  out.family("counter", "estimated_cost_usd_total", "Usage at the configured prices.");
  out.dollars(R"({of="calls"})", expenses.calls);
  out.dollars(R"({of="prewarms"})", expenses.prewarms);
  out.counter("prewarm_computed_tokens_total", "Pre-warms' uncached prompt tokens.",
              expenses.prewarm_computed_tokens);
  out.family("counter", "missed_tokens_total", "Prompt tokens that calls had to compute.");
  out.samplesBy<journal::MissCause>("cause", expenses.missed_tokens);
  out.family("counter", "missed_usd_total",
             "What those cost beyond a hit, at the configured prices.");
  for (size_t cause = 0; cause < journal::kMissCauses.size(); ++cause) {
    out.dollars(fmt::format(R"({{cause="{}"}})", journal::kMissCauses[cause]),
                expenses.missed_usd[cause]);
  }
  out.counter("saved_tokens_total", "Prompt tokens that holding saved, before pre-warms.",
              savings.tokens);
  out.family("counter", "saved_usd_total", "Those tokens at the configured prices.");
  out.dollars("", static_cast<journal::Micros>(savings.usd_micros));
  out.gauge("savings_unknown", "Held calls that may have saved more than is counted.",
            savings.held_calls - savings.known);
}

void writeEndpoints(Exposition& out, std::span<const router::EndpointLoad> endpoints) {
  const auto family = [&](std::string_view type, std::string_view name, std::string_view help,
                          auto value_of) {
    out.family(type, name, help);
    for (const router::EndpointLoad& endpoint : endpoints) {
      out.sample("endpoint", endpoint.name, std::invoke(value_of, endpoint));
    }
  };
  const auto gauge = std::bind_front(family, "gauge");
  gauge("endpoint_up", "Whether the endpoint takes calls.",
        [](const auto& endpoint) { return endpoint.state == journal::EndpointState::Up; });
  gauge("endpoint_warming", "Whether the endpoint is being warmed before it serves.",
        [](const auto& endpoint) { return endpoint.state == journal::EndpointState::Warming; });
  gauge("endpoint_running", "Calls running at the endpoint.", &router::EndpointLoad::running);
  gauge("endpoint_waiting", "Calls waiting for the endpoint.", &router::EndpointLoad::waiting);
  gauge("endpoint_permits", "Requests that the endpoint may have open: fewer after a 429.",
        &router::EndpointLoad::permits);
  family("counter", "endpoint_prompt_tokens_total",
         "Prompt tokens of the calls whose cached tokens are known.",
         [](const auto& endpoint) { return endpoint.hits.prompt_tokens; });
  family("counter", "endpoint_hit_tokens_total", "Those of them that came from its cache.",
         [](const auto& endpoint) { return endpoint.hits.cached_tokens; });
  gauge("endpoint_uncounted_calls", "Calls for which it is not known what it had cached.",
        [](const auto& endpoint) { return endpoint.hits.uncounted_calls; });
}

void writeReplicas(Exposition& out, std::span<const router::ReplicaNeed> needs,
                   const config::Config& config) {
  const auto family = [&](std::string_view metric, std::string_view help,
                          size_t router::ReplicaNeed::*count) {
    out.family("gauge", metric, help);
    std::set<std::string> written; // A repeated route is never used.
    for (const router::ReplicaNeed& need : needs) {
      if (const config::Route* route = config.routeWithId(need.route)) {
        const auto [labels, is_new] =
            written.insert(fmt::format(R"({{{},role="{}"}})", labelsOf(*route), name(need.role)));
        if (is_new) {
          out.labelled(*labels, need.*count);
        }
      }
    }
  };
  family("route_replicas_needed", "The engines that a route's load asks for.",
         &router::ReplicaNeed::needed);
  family("route_replicas_ready", "The engines that take its calls.", &router::ReplicaNeed::ready);
}

void writeCluster(Exposition& out, const ClusterStatus& cluster, const router::Counters& counters) {
  out.gauge("cluster_up", "Whether this gateway shares leases through Redis.",
            cluster.state == ClusterStatus::State::Up ? 1 : 0);
  out.gauge("cluster_peers", "Other gateways that it hears.", cluster.peers);
  out.family("counter", "cluster_claims_total", "Claims to a cold prefix.");
  out.sample("outcome", "granted", counters.leases_granted);
  out.sample("outcome", "lost", counters.leases_lost);
  out.sample("outcome", "unanswered", counters.leases_unanswered);
}

} // namespace

std::string metricsText(Services& services) {
  const journal::WriterStats writer = services.journal.stats();
  const SpanExporter::Counts spans = services.spans.counts();
  const router::Load load = currentLoad(services);
  Exposition out;
  writeCalls(out, load);
  writeGate(out, load.counters);
  writeAccounts(out, services.expenses.totals(), services.savings.totals());
  writeEndpoints(out, load.endpoints);
  writeKeysAndRoutes(out, *services.config.current());
  writeReplicas(out, load.needs, services.config.current()->config);
  writeCluster(out, services.cluster, load.counters);
  out.counter("endpoint_ejections_total", "Endpoints taken out for failing calls.",
              load.counters.ejections);
  out.gauge("connections", "Open connections of applications.", services.connections.served());
  out.counter("connections_refused_total", "Connections past the limit.",
              services.connections.turnedAway());
  out.family("counter", "reloads_total", "Reloads of the config.");
  out.sample("outcome", "applied", services.reloads_applied);
  out.sample("outcome", "rejected", services.reloads_rejected);
  out.gauge("last_reload_rejected", "Whether the last reload changed nothing.",
            services.last_reload_rejected.load() ? 1 : 0);
  out.gauge("buffered_bytes", "Memory granted to request bodies.", services.buffers.use().bytes);
  out.counter<double>("router_lock_seconds_total", "Time for which the router's one lock was held.",
                      std::chrono::duration<double>(services.router.timeLocked()).count());
  out.gauge("kept_bytes", "Memory of the prefixes that are kept for warming endpoints.",
            load.kept_bytes);
  out.counter("journal_rows_written_total", "Records that this run has written.",
              writer.rows_written);
  out.counter("journal_rows_dropped_total", "Records that this run could not write.",
              writer.rows_dropped);
  out.counter("journal_endings_withheld_total",
              "Calls whose client got journal_unavailable in place of their ending.",
              writer.endings_withheld);
  out.gauge("journal_lapsed", "Whether responses end without waiting for a durable journal.",
            writer.has_lapsed ? 1 : 0);
  out.counter("journal_endings_unsynced_total", "Responses that ended so.",
              writer.endings_unsynced);
  out.counter("owners_unsynced_total",
              "Stored responses whose ids went out before their owners were synced.",
              services.owners.unsynced());
  out.counter("assertion_failures_total", "Bugs of Warmgate's own that it has noticed.",
              assertionFailures());
  out.counter("log_lines_dropped_total", "Lines that the log's reader was too slow for.",
              droppedLogLines());
  out.family("counter", "spans_total", "Spans that were handed to the collector, or lost.");
  out.sample("outcome", "exported", spans.exported);
  out.sample("outcome", "dropped", spans.dropped);
  return out.take();
}

} // namespace warmgate::gateway
