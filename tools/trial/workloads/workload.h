#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "config/base/result.h"
#include "config/base/units.h"

namespace warmgate::trial {

constexpr size_t kBytesPerToken = 4;

// One call, and when to send it. The prompt is lower-case letters and spaces.
struct Offer {
  Duration at{};
  std::string prompt;
  size_t output_tokens = 0;

  // The rest is for agents.
  struct Message {
    std::string_view role;
    size_t start = 0; // In the prompt.
  };
  std::vector<Message> messages;
  size_t agent = 0;
  std::string session;
  bool ends_session = false;
  bool is_farewell = false; // It is no turn, and only tells a router that the session is over.
};

enum class WorkloadKind : uint8_t {
  Cold,   // Calls that share nothing.
  Prefix, // Each call starts with one of a few prefixes.
  Chat,   // Conversations whose turns resend their history.
  Fanout, // The same, but some turns are several calls at once about a new document.
  Trace,  // A file in Mooncake's format.
  Agents, // Recorded sessions, each turn of which waits for the answer before it.
};

enum class Arrivals : uint8_t { Poisson, Fixed };

// Only the times depend on the rates: a seed gives the same calls in the same order at any.
struct WorkloadOptions {
  WorkloadKind kind = WorkloadKind::Cold;
  // Offers in a second, on average.
  std::optional<double> rate;
  size_t requests = 0;
  // Offers that go before those. Cold caches take more work, so they may have a rate of their own.
  size_t warmup = 0;
  std::optional<double> warmup_rate;
  uint64_t seed = 1;
  // Chat, Fanout and Trace keep their own times.
  std::optional<Arrivals> arrivals;
  // New tokens in each call, or on average in a turn. A trace has its own lengths.
  std::optional<size_t> input_tokens;
  std::optional<size_t> output_tokens;
  // How many prefixes or system prompts there are, and how long.
  std::optional<size_t> families;
  std::optional<size_t> shared_tokens;
  // How many are under way at any time. With `rate`, it sets the time between turns.
  std::optional<size_t> conversations;
  std::filesystem::path trace;
  // Multiplies a trace's output lengths.
  std::optional<double> output_scale;
  // How many sessions are played at once, and in all.
  std::optional<size_t> agents;
  std::optional<size_t> sessions;
  // These multiply the sessions' tokens, and their times between turns once those have been cut.
  std::optional<double> token_scale;
  std::optional<double> time_scale;
  std::optional<Duration> max_think;

  // With a value for each setting that applies to its kind.
  WorkloadOptions withDefaults() const;
};

// Makes offers one at a time, in the order of their times.
class Workload {
public:
  virtual ~Workload() = default;
  // Absent once all have been made, or while all wait for answers.
  virtual std::optional<Duration> nextAt() = 0;
  // Absent if `nextAt` is.
  virtual std::optional<Offer> next() = 0;
  // A closed loop makes an agent's next offer only after this.
  virtual void onEnded(size_t /*agent*/, Duration /*at*/) {}
};

// The error names the flag at fault, or the line of the trace.
Result<std::unique_ptr<Workload>> makeWorkload(const WorkloadOptions& options);

// Reads "cold", "prefix", "chat", "fanout", "trace" or "agents".
Result<WorkloadKind> parseWorkloadKind(std::string_view text);
std::string_view nameOf(WorkloadKind kind);
std::string_view nameOf(Arrivals arrivals);

} // namespace warmgate::trial
