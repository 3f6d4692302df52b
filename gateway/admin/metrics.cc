#include <functional>
#include <iterator>
#include <span>

#include <fmt/format.h>

#include "config/base/assertion.h"
#include "gateway/admin/stats.h"

namespace warmgate::gateway {
namespace {

// Label values are codes and endpoint names, neither of which needs escaping.
class Exposition {
public:
  void family(std::string_view type, std::string_view name, std::string_view help) {
    name_ = name;
    fmt::format_to(out(), "# HELP warmgate_{0} {1}\n# TYPE warmgate_{0} {2}\n", name, help, type);
  }

  void sample(uint64_t value) { fmt::format_to(out(), "warmgate_{} {}\n", name_, value); }

  void sample(std::chrono::duration<double> time) {
    fmt::format_to(out(), "warmgate_{} {}\n", name_, time.count());
  }

  void sample(std::string_view label, std::string_view label_value, uint64_t value) {
    fmt::format_to(out(), "warmgate_{}{{{}=\"{}\"}} {}\n", name_, label, label_value, value);
  }

  void dollars(std::string_view labels, journal::Micros micros) {
    fmt::format_to(out(), "warmgate_{}{} {}\n", name_, labels, static_cast<double>(micros / 1e6));
  }

  template <typename Enum, typename Count, size_t kSize>
  void samplesBy(std::string_view label, const std::array<Count, kSize>& values) {
    for (size_t i = 0; i < kSize; ++i) {
      sample(label, journal::name(static_cast<Enum>(i)), values[i]);
    }
  }

  void histogram(std::string_view name, std::string_view help, const router::Histogram& values) {
    family("histogram", name, help);
    const auto& bounds = router::Histogram::kBoundsMicros;
    uint64_t count = 0;
    for (size_t i = 0; i < values.counts.size(); ++i) {
      count += values.counts[i];
      const std::string bound = i < bounds.size() ? fmt::to_string(seconds(bounds[i])) : "+Inf";
      fmt::format_to(out(), "warmgate_{}_bucket{{le=\"{}\"}} {}\n", name, bound, count);
    }
    fmt::format_to(out(), "warmgate_{0}_sum {1}\nwarmgate_{0}_count {2}\n", name,
                   seconds(values.sum.count()), count);
  }

  std::string take() { return std::move(text_); }

private:
  static double seconds(int64_t micros) { return static_cast<double>(micros) / 1e6; }
  std::back_insert_iterator<std::string> out() { return std::back_inserter(text_); }

  std::string text_;
  std::string_view name_;
};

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
  out.family("gauge", "requests_running", "Calls that an endpoint is working on.");
  out.sample(load.running);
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
  out.family("counter", "moves_total", "Queued calls that moved to another endpoint.");
  out.sample(counters.moves);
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
  out.family("counter", "cache_hit_tokens_total", "Prompt tokens that came from a cache.");
  out.sample(counters.hit_tokens);
  out.family("counter", "cache_reachable_tokens_total",
             "Prompt tokens of the same calls that some endpoint had cached.");
  out.sample(counters.reachable_tokens);
}

void writeGate(Exposition& out, const router::Counters& counters) {
  out.family("counter", "gate_verdicts_total", "Ended calls, by the gate's verdict.");
  out.samplesBy<journal::Verdict>("gate", counters.verdicts);
  out.histogram("held_seconds", "Time at the gate, of the calls that it held.", counters.held);
  out.family("counter", "prewarms_total", "Pre-warms that have ended.");
  out.samplesBy<journal::Ending>("ended", counters.prewarms);
  out.family("counter", "prewarm_input_tokens_total", "Prompt tokens of answered pre-warms.");
  out.sample(counters.prewarm_input_tokens);
  out.family("counter", "restore_fallbacks_total", "Calls that went on after a failed slot copy.");
  out.sample(counters.restore_fallbacks);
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
  out.family("counter", "prewarm_computed_tokens_total", "Pre-warms' uncached prompt tokens.");
  out.sample(expenses.prewarm_computed_tokens);
  out.family("counter", "saved_tokens_total",
             "Prompt tokens that holding saved, before pre-warms.");
  out.sample(savings.tokens);
  out.family("counter", "saved_usd_total", "Those tokens at the configured prices.");
  out.dollars("", static_cast<journal::Micros>(savings.usd_micros));
  out.family("gauge", "savings_unknown", "Held calls that may have saved more than is counted.");
  out.sample(savings.held_calls - savings.known);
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

void writeCluster(Exposition& out, const ClusterStatus& cluster, const router::Counters& counters) {
  out.family("gauge", "cluster_up", "Whether this gateway shares leases through Redis.");
  out.sample(cluster.state == ClusterStatus::State::Up ? 1 : 0);
  out.family("gauge", "cluster_peers", "Other gateways that it hears.");
  out.sample(cluster.peers);
  out.family("counter", "cluster_claims_total", "Claims to a cold prefix.");
  out.sample("outcome", "granted", counters.leases_granted);
  out.sample("outcome", "lost", counters.leases_lost);
  out.sample("outcome", "unanswered", counters.leases_unanswered);
}

} // namespace

std::string metricsText(const Stats& stats) {
  Exposition out;
  writeCalls(out, stats.load);
  writeGate(out, stats.load.counters);
  writeAccounts(out, stats.expenses, stats.savings);
  writeEndpoints(out, stats.load.endpoints);
  writeCluster(out, stats.cluster, stats.load.counters);
  out.family("counter", "endpoint_ejections_total", "Endpoints taken out for failing calls.");
  out.sample(stats.load.counters.ejections);
  out.family("gauge", "connections", "Open connections of applications.");
  out.sample(stats.connections);
  out.family("counter", "connections_refused_total", "Connections past the limit.");
  out.sample(stats.connections_refused);
  out.family("counter", "reloads_total", "Reloads of the config.");
  out.sample("outcome", "applied", stats.reloads_applied);
  out.sample("outcome", "rejected", stats.reloads_rejected);
  out.family("gauge", "last_reload_rejected", "Whether the last reload changed nothing.");
  out.sample(stats.last_reload_rejected ? 1 : 0);
  out.family("gauge", "buffered_bytes", "Memory granted to request bodies.");
  out.sample(stats.buffered_bytes);
  out.family("counter", "router_lock_seconds_total",
             "Time for which the router's one lock was held.");
  out.sample(stats.router_locked);
  out.family("gauge", "kept_bytes", "Memory of the prefixes that are kept for warming endpoints.");
  out.sample(stats.load.kept_bytes);
  out.family("counter", "journal_rows_written_total", "Records that this run has written.");
  out.sample(stats.journal.rows_written);
  out.family("counter", "journal_rows_dropped_total", "Records that this run could not write.");
  out.sample(stats.journal.rows_dropped);
  out.family("counter", "journal_endings_withheld_total",
             "Calls whose client got journal_unavailable in place of their ending.");
  out.sample(stats.journal.endings_withheld);
  out.family("gauge", "journal_lapsed",
             "Whether responses end without waiting for a durable journal.");
  out.sample(stats.journal.has_lapsed ? 1 : 0);
  out.family("counter", "journal_endings_unsynced_total", "Responses that ended so.");
  out.sample(stats.journal.endings_unsynced);
  out.family("counter", "owners_unsynced_total",
             "Stored responses whose ids went out before their owners were synced.");
  out.sample(stats.owners_unsynced);
  out.family("counter", "assertion_failures_total", "Bugs of Warmgate's own that it has noticed.");
  out.sample(assertionFailures());
  out.family("counter", "spans_total", "Spans that were handed to the collector, or lost.");
  out.sample("outcome", "exported", stats.spans.exported);
  out.sample("outcome", "dropped", stats.spans.dropped);
  return out.take();
}

} // namespace warmgate::gateway
