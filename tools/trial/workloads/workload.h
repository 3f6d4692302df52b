#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "config/base/result.h"
#include "config/base/units.h"

namespace warmgate::trial {

constexpr size_t kBytesPerToken = 4;

// One call, and when to send it. The prompt is lower-case letters and spaces.
struct Offer {
  Duration at{};
  std::string prompt;
  size_t output_tokens = 0;
};

enum class WorkloadKind : uint8_t {
  Cold,   // Calls that share nothing.
  Prefix, // Each call starts with one of a few prefixes.
  Chat,   // Conversations whose turns resend their history.
  Fanout, // The same, but some turns are several calls at once about a new document.
  Trace,  // A file in Mooncake's format.
};

enum class Arrivals : uint8_t { Poisson, Fixed };

// Only the times depend on the rates: a seed gives the same calls in the same order at any.
struct WorkloadOptions {
  WorkloadKind kind = WorkloadKind::Cold;
  // Offers in a second, on average.
  double rate = 1;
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

  // With a value for each setting that applies to its kind.
  WorkloadOptions withDefaults() const;
};

// Makes offers one at a time, in the order of their times.
class Workload {
public:
  virtual ~Workload() = default;
  // Nothing, once all have been made.
  virtual std::optional<Offer> next() = 0;
};

// The error names the flag at fault, or the line of the trace.
Result<std::unique_ptr<Workload>> makeWorkload(const WorkloadOptions& options);

// Reads "cold", "prefix", "chat", "fanout" or "trace".
Result<WorkloadKind> parseWorkloadKind(std::string_view text);
std::string_view nameOf(WorkloadKind kind);
std::string_view nameOf(Arrivals arrivals);

} // namespace warmgate::trial
