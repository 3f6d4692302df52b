#include "router/protocol/rewrite/prewarm_policy.h"

#include <cmath>

namespace warmgate::router {
namespace {

// No API demands more output than this, unless the request has a thinking budget.
constexpr size_t kLeastOutputTokens = 16;
constexpr double kLargestQuorum = 64;

// Prices relative to an input token. These are the usual ratios: `prices` are only for accounting.
constexpr double kOutputPrice = 5;
constexpr double kWritePrice = 1.25;
constexpr double kReadPriceAtBreakpoints = 0.1;
constexpr double kDearestReadPrice = 0.5;

} // namespace

bool PrewarmPolicy::isHarmless(size_t length) const {
  const ScannedBody& scan = request_.scan;
  const bool thinks = output_tokens_ > kLeastOutputTokens;
  const bool may_call_tool = scan.forces_tool || thinks || (is_metered_ && output_tokens_ > 1);
  // A pre-warm of the whole prompt with a thinking budget would cost as much as the call itself.
  return !scan.has_effects && !(scan.has_server_tools && may_call_tool) &&
         !(thinks && length >= request_.read().length()) && !(is_metered_ && scan.has_unknown_key);
}

// At worst the prefix is being written already, and the pre-warm writes it a second time.
std::optional<size_t> PrewarmPolicy::quorum(int64_t tokens, bool is_asked_for) const {
  if (!is_metered_ && output_tokens_ <= kLeastOutputTokens) {
    return 1;
  }
  const bool at_breakpoints = recipient_.rules.at_breakpoints;
  const double hit = at_breakpoints ? kReadPriceAtBreakpoints : is_metered_ ? kDearestReadPrice : 0;
  const double miss = at_breakpoints ? kWritePrice : 1;
  const double saving = static_cast<double>(tokens) * (miss - hit);
  const double output = static_cast<double>(output_tokens_) * kOutputPrice;
  if (is_asked_for && output <= saving) {
    return 1;
  }
  const double waiters = std::ceil((static_cast<double>(tokens) * miss + output) / saving);
  return waiters <= kLargestQuorum ? std::optional(static_cast<size_t>(waiters)) : std::nullopt;
}

journal::Usage PrewarmPolicy::worstUsage(int64_t tokens) const {
  return {.input_tokens = tokens,
          .output_tokens = output_tokens_,
          .cache_write_tokens =
              recipient_.rules.at_breakpoints ? std::optional(tokens) : std::nullopt};
}

} // namespace warmgate::router
