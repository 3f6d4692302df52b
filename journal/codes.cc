#include "journal/codes.h"

#include <algorithm>

namespace warmgate::journal {
namespace {

constexpr std::optional<Terminal> kNeverEnds = std::nullopt;

constexpr std::array<CodeInfo, kCodeCount> kCodes{{
    {Code::PrefixHeld, "prefix_held", kNeverEnds, 0, "its prefix was being warmed"},
    {Code::EngineBusy, "engine_busy", Terminal::Refused, 503, "the endpoint had no free permit"},
    {Code::KvPool, "kv_pool", kNeverEnds, 0, "the engine's cache was full"},
    {Code::EngineLoading, "engine_loading", Terminal::Refused, 503, "the engine was still loading"},
    {Code::EngineUnavailable, "engine_unavailable", Terminal::Refused, 503,
     "no endpoint of the route was up"},
    {Code::MemoryPressure, "memory_pressure", Terminal::Refused, 503,
     "Warmgate's buffers were full"},
    {Code::UpstreamRateLimit, "upstream_rate_limit", kNeverEnds, 0,
     "the endpoint had asked for a pause"},
    {Code::RetryBackoff, "retry_backoff", kNeverEnds, 0, "a retry was not yet due"},
    {Code::SessionPaused, "session_paused", kNeverEnds, 0,
     "its session waited for room in the engines' caches"},
    {Code::InvalidRequest, "invalid_request", Terminal::Refused, 400, "the request was malformed"},
    {Code::Unauthorized, "unauthorized", Terminal::Refused, 401, "the key was missing or unknown"},
    {Code::Forbidden, "forbidden", Terminal::Refused, 403,
     "the key or the web page may not make this call"},
    {Code::ModelNotFound, "model_not_found", Terminal::Refused, 404, "no route matched the model"},
    {Code::NotFound, "not_found", Terminal::Refused, 404, "Warmgate does not serve the path"},
    {Code::RequestTooLarge, "request_too_large", Terminal::Refused, 413,
     "the body or the headers were over the limit"},
    {Code::RateLimited, "rate_limited", Terminal::Refused, 429, "the key was over its limit"},
    {Code::BudgetExhausted, "budget_exhausted", Terminal::Refused, 429,
     "the key had spent its budget"},
    {Code::SloUnreachable, "slo_unreachable", Terminal::Refused, 429,
     "no endpoint could answer within the route's target"},
    {Code::ServerRestarting, "server_restarting", Terminal::Refused, 503, "Warmgate was draining"},
    {Code::JournalUnavailable, "journal_unavailable", Terminal::Refused, 503,
     "the journal could not be written"},
    {Code::OwnerUnavailable, "owner_unavailable", Terminal::Refused, 503,
     "the owner of a stored response could not be looked up"},
    {Code::QueueTimeout, "queue_timeout", Terminal::Expired, 503,
     "the call waited longer than max_wait"},
    {Code::Displaced, "displaced", Terminal::Preempted, 503,
     "a higher priority took its place in a full queue"},
    {Code::UpstreamRejected, "upstream_rejected", Terminal::Failed, 0,
     "the endpoint rejected the request"},
    {Code::UpstreamError, "upstream_error", Terminal::Failed, 502,
     "the endpoint reported an error"},
    {Code::UpstreamUnreachable, "upstream_unreachable", Terminal::Failed, 502,
     "the endpoint could not be reached"},
    {Code::UpstreamTruncated, "upstream_truncated", Terminal::Failed, 502,
     "the endpoint's response broke off"},
    {Code::KvTransferFailed, "kv_transfer_failed", Terminal::Failed, 502,
     "the cache did not pass from prefill to decode"},
    {Code::UpstreamTimeout, "upstream_timeout", Terminal::Failed, 504,
     "the endpoint was silent for too long"},
    {Code::Internal, "internal", Terminal::Failed, 500, "Warmgate met a fault of its own"},
    {Code::ClientLeft, "client_left", Terminal::Cancelled, 0, "the client went away"},
    {Code::ClientStalled, "client_stalled", Terminal::Cancelled, 0,
     "the client stopped sending or reading"},
    {Code::Shutdown, "shutdown", Terminal::Aborted, 503, "Warmgate stopped before the call ended"},
    {Code::Crash, "crash", Terminal::Aborted, 0, "Warmgate died before the call ended"},
    {Code::Regrouped, "regrouped", kNeverEnds, 0,
     "it was withdrawn to share its prefix with other calls"},
}};

constexpr bool inEnumOrder() {
  size_t index = 0;
  return std::all_of(kCodes.begin(), kCodes.end(), [&index](const CodeInfo& row) {
    return static_cast<size_t>(row.code) == index++;
  });
}
static_assert(inEnumOrder());

// The names of an enum, in its order. Naming the last member makes a missing name an error.
template <auto Last, typename... Text>
constexpr auto namesUpTo(Text... text) {
  static_assert(sizeof...(text) == static_cast<size_t>(Last) + 1);
  return std::array{std::string_view(text)...};
}

constexpr auto kTerminals = namesUpTo<Terminal::Aborted>("ok", "refused", "expired", "preempted",
                                                         "failed", "cancelled", "aborted");
constexpr auto kVerdicts =
    namesUpTo<Verdict::Off>("held", "lead", "lone", "warm", "too_short", "no_breakpoint", "no_gain",
                            "full", "unreadable", "off");
constexpr auto kEndings =
    namesUpTo<Ending::Abandoned>("answered", "refused", "timed_out", "abandoned");
constexpr auto kWarmers = namesUpTo<WarmerKind::Peer>("prewarm", "lead", "copy", "peer");
constexpr auto kCauses = namesUpTo<PrewarmCause::Drain>("burst", "spread", "rewarm", "renew",
                                                        "operator", "probe", "drain");
constexpr auto kStates =
    namesUpTo<EndpointState::Down>("up", "loading", "warming", "draining", "down");

static_assert(kTerminals.size() == kTerminalCount);
static_assert(kVerdicts.size() == kVerdictCount);
static_assert(kEndings.size() == kEndingCount);

} // namespace

std::span<const CodeInfo> codes() {
  return kCodes;
}
const CodeInfo& info(Code code) {
  return kCodes[static_cast<size_t>(code)];
}

std::optional<Code> findCode(std::string_view text) {
  const auto* row = std::find_if(kCodes.begin(), kCodes.end(),
                                 [text](const CodeInfo& each) { return each.name == text; });
  return row == kCodes.end() ? std::nullopt : std::optional(row->code);
}

std::string_view name(Terminal terminal) {
  return kTerminals[static_cast<size_t>(terminal)];
}
std::string_view name(Code code) {
  return info(code).name;
}
std::string_view name(Verdict verdict) {
  return kVerdicts[static_cast<size_t>(verdict)];
}
std::string_view name(Ending ending) {
  return kEndings[static_cast<size_t>(ending)];
}
std::string_view name(WarmerKind kind) {
  return kWarmers[static_cast<size_t>(kind)];
}
std::string_view name(PrewarmCause cause) {
  return kCauses[static_cast<size_t>(cause)];
}
std::string_view name(EndpointState state) {
  return kStates[static_cast<size_t>(state)];
}

} // namespace warmgate::journal
