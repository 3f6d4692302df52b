#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string_view>

namespace warmgate::journal {

enum class Terminal : uint8_t { Ok, Refused, Expired, Preempted, Failed, Cancelled, Aborted };
constexpr size_t kTerminalCount = 7;

// Why a call waits or ended. The waits come first, so that they can index an array.
enum class Code : uint8_t {
  PrefixHeld,
  EngineBusy,
  KvPool,
  EngineLoading,
  EngineUnavailable,
  MemoryPressure,
  UpstreamRateLimit,
  RetryBackoff,
  SessionPaused,
  InvalidRequest,
  Unauthorized,
  Forbidden,
  ModelNotFound,
  NotFound,
  RequestTooLarge,
  RateLimited,
  BudgetExhausted,
  SloUnreachable,
  ServerRestarting,
  JournalUnavailable,
  OwnerUnavailable,
  QueueTimeout,
  Displaced,
  UpstreamRejected,
  UpstreamError,
  UpstreamUnreachable,
  UpstreamTruncated,
  KvTransferFailed,
  UpstreamTimeout,
  Internal,
  ClientLeft,
  ClientStalled,
  Shutdown,
  Crash,
  Regrouped,
};
constexpr size_t kWaitCodeCount = 9;
constexpr size_t kCodeCount = 35;

struct CodeInfo {
  Code code;
  std::string_view name;
  std::optional<Terminal> terminal; // Absent if no call ends with this code.
  int status;                       // Of Warmgate's own error; 0 if it sends none.
  std::string_view meaning;         // A clause for people: "the endpoint had no free permit".
};

// The one table of codes, in the order of the enum.
std::span<const CodeInfo> codes();
const CodeInfo& info(Code code);
// The code with this name. A journal from a later release may hold others.
std::optional<Code> findCode(std::string_view text);

// Without a reason, a call has ended `ok`.
inline Terminal terminalOf(std::optional<Code> reason) {
  return reason ? info(*reason).terminal.value_or(Terminal::Failed) : Terminal::Ok;
}

// Time spent under each wait code.
using WaitTimes = std::array<int64_t, kWaitCodeCount>;

// The gate's verdict on a call.
enum class Verdict : uint8_t {
  Held,
  Lead,
  Lone,
  Warm,
  TooShort,
  NoBreakpoint,
  NoGain,
  Full,
  Unreadable,
  Off,
};
constexpr size_t kVerdictCount = 10;

// How a wait at the gate, or a pre-warm, ended.
enum class Ending : uint8_t { Answered, Refused, TimedOut, Abandoned };
constexpr size_t kEndingCount = 4;

enum class WarmerKind : uint8_t { Prewarm, Lead, Copy, Peer };
enum class PrewarmCause : uint8_t { Burst, Spread, Rewarm, Renew, Operator, Probe, Drain };
enum class EndpointState : uint8_t { Up, Loading, Warming, Draining, Down };

// The string that users see, the same everywhere.
std::string_view name(Terminal terminal);
std::string_view name(Code code);
std::string_view name(Verdict verdict);
std::string_view name(Ending ending);
std::string_view name(WarmerKind kind);
std::string_view name(PrewarmCause cause);
std::string_view name(EndpointState state);

} // namespace warmgate::journal
