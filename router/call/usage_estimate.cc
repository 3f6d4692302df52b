#include "router/call/usage_estimate.h"

#include <algorithm>

#include "router/protocol/request.h"

namespace warmgate::router {
namespace {

bool mayHaveWorked(const Outcome& outcome) {
  const int status = outcome.error ? outcome.error->status : 0;
  const bool has_failed =
      outcome.reason && journal::terminalOf(outcome.reason) == journal::Terminal::Failed;
  return outcome.reply != nullptr &&
         (!has_failed || (status >= 200 && status < 300) ||
          (outcome.reason == journal::Code::UpstreamTimeout && status == 0));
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
                                            const Rates& rates) {
  // A background response keeps running after its call ends, so its usage cannot be estimated.
  if (!call.dialect.isGated() || call.attempt.cache_use.is_background || !mayHaveWorked(outcome) ||
      outcome.reply->hasWholeUsage()) {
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
  usage.output_tokens =
      std::max(usage.output_tokens.value_or(0), rates.outputTokensOf(*outcome.reply));
  return usage != outcome.reply->cost.usage ? std::optional(usage) : std::nullopt;
}

} // namespace warmgate::router
