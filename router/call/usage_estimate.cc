#include "router/call/usage_estimate.h"

#include <algorithm>

#include "router/protocol/request.h"

namespace warmgate::router {
namespace {

// An unstreamed answer that is cut short shows nothing of what was generated, so its time must
// tell.
int64_t unseenOutputOf(const Call& call, const LatencyModel& latency, MonoTime now) {
  constexpr double kAssumedTokenMicros = 2000;
  constexpr double kLeastTokenMicros = 100;
  const LinearFit& fit = latency.next_token;
  const double each =
      fit.weight(now) > 0
          ? fit.intercept() + fit.slope() * static_cast<double>(call.attempt.share.concurrency)
          : kAssumedTokenMicros;
  const ScannedBody& scan = call.request->scan;
  const Duration ran = call.attempt.failed_at.value_or(now) - call.attempt.sent_at;
  const auto tokens =
      static_cast<size_t>(static_cast<double>(ran.count()) / std::max(each, kLeastTokenMicros));
  return static_cast<int64_t>(std::min(tokens, scan.max_output_tokens.value_or(tokens)) *
                              scan.sequences());
}

} // namespace

CacheUse expectedCacheUse(const Call& call, const EndpointStatus& status, const ModelRules& rules) {
  CacheUse use{.read = std::max(call.attempt.warmed_to, call.attempt.expected_warm)};
  const bool is_there = call.attempt.expected.was_computed ||
                        status.profile().sharing == config::PrefillSharing::WhenScheduled;
  // A strategy that tracks breakpoints or slots knows better than the cache estimate.
  if (is_there && !call.attempt.at_breakpoints && !status.managesSlots()) {
    use.read = std::max(use.read, call.attempt.expected.cached);
  }
  use.is_background = call.request->scan.is_background;
  use.is_token_ids = call.fingerprint && call.prompt().isTokenIds();
  if (rules.at_breakpoints) {
    const std::vector<Breakpoint>& breakpoints = call.request->breakpoints;
    const size_t last = std::max(breakpoints.empty() ? 0 : breakpoints.back().position,
                                 call.decision.rewrite.mark.value_or(0));
    use.read = std::min(use.read, last);
    use.written = call.length() >= call.min_shared ? last - use.read : 0;
  }
  return use;
}

std::optional<journal::Usage> estimateUsage(const Call& call, const Outcome& outcome,
                                            const Rates& rates, const LatencyModel& latency,
                                            MonoTime now) {
  // A background response keeps running after its call ends, so its usage cannot be estimated.
  if (!call.dialect->isGated() || call.attempt.cache_use.is_background ||
      !outcome.mayHaveWorked() || outcome.reply->hasWholeUsage()) {
    return std::nullopt;
  }
  const auto tokens = [&](size_t bytes) {
    return call.attempt.cache_use.is_token_ids ? static_cast<int64_t>(bytes / kTokenIdBytes)
                                               : rates.tokensIn(bytes);
  };
  journal::Usage usage = outcome.reply->cost.usage;
  if (usage.input_tokens.value_or(0) == 0) {
    usage = {.input_tokens = tokens(call.size),
             .output_tokens = usage.output_tokens,
             .cache_read_tokens = tokens(call.attempt.cache_use.read)};
    if (call.attempt.cache_use.written > 0) {
      usage.cache_write_tokens = tokens(call.attempt.cache_use.written);
    }
  }
  const bool is_unseen =
      outcome.reason && call.request && !call.request->scan.stream && !outcome.reply->has_output;
  usage.output_tokens =
      std::max({usage.output_tokens.value_or(0), rates.outputTokensOf(*outcome.reply),
                is_unseen ? unseenOutputOf(call, latency, now) : 0});
  return usage != outcome.reply->cost.usage ? std::optional(usage) : std::nullopt;
}

} // namespace warmgate::router
