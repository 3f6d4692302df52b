#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "config/address.h"
#include "config/base/result.h"
#include "config/base/units.h"
#include "config/config.h"

namespace warmgate::sim {

// When one request's prompt blocks become usable by another.
enum class Share : uint8_t {
  Scheduled, // As soon as they are part of a step, as in vLLM.
  Chunked,   // Once the step that computed them has ended, as in SGLang.
  Prefilled, // Once the whole prompt has been computed, as at the hosted providers.
};

// Whose APIs, caching rules and refusals apply. With none, it is a self-hosted engine.
enum class Provider : uint8_t { None, Anthropic, OpenAi };

// Which self-hosted engine's model list, metrics and replies are imitated.
enum class EngineKind : uint8_t { Generic, Vllm, Sglang };

struct Fault {
  enum class Kind : uint8_t { None, Status, Error, Cut, Hang, Drop, Usage };

  Kind kind = Kind::None;
  int status = 0;          // For Status.
  size_t after_tokens = 0; // For Error, Cut, Hang and Drop: the output tokens that come first.

  bool operator==(const Fault&) const = default;
};

struct FaultRate {
  Fault fault;
  double rate = 0; // The share of requests, from 0 to 1.
};

struct Options {
  // Where to listen; port 0 picks a free one.
  config::HostPort listen{"127.0.0.1", 8000};
  // The names that are served without a provider: a base model, then its LoRAs.
  std::vector<std::string> models = {"sim"};
  EngineKind engine = EngineKind::Generic;
  // Data-parallel ranks behind the one port, each with a batch and a cache of its own.
  size_t ranks = 1;
  // When a prefix becomes shareable. The default depends on `engine`.
  std::optional<Share> share;
  // The size of the cache, which running requests use too.
  size_t cache_tokens = 1'048'576;
  // The cache keeps whole blocks of this size.
  size_t block_tokens = 16;
  // The most that a prompt and its output may add up to.
  size_t context_tokens = 262'144;
  // The most prompt tokens computed in one step.
  size_t chunk_tokens = 2048;
  // The length of an answer when the request sets no limit.
  size_t output_tokens = 16;
  // The most requests in the batch.
  size_t max_running = 256;
  // How many more requests may wait; the rest get 503.
  size_t max_waiting = 4096;
  // Uncached prompt tokens computed in a second.
  size_t prefill_rate = 20'000;
  // The fixed time of a step.
  Duration step_time = std::chrono::milliseconds(10);
  // What each decoding request adds to a step.
  Duration decode_time = std::chrono::microseconds(100);
  // Faults to inject, each into its share of requests.
  std::vector<FaultRate> faults;
  // Decides which requests get a fault.
  uint64_t seed = 1;
  Provider provider = Provider::None;
  // The key that every /v1 request needs, unless it is empty.
  std::string api_key;
  // Replaces the provider's default lifetime of a cache entry.
  std::optional<Duration> cache_lifetime;
  // How long after its write a provider's cache entry becomes readable.
  Duration cache_delay{};
  // In USD for a million tokens.
  double input_price = 3;
  double output_price = 15;
  // Chats and completions do not say how many of their tokens were cached.
  bool hides_cached_tokens = false;
  // Which legs of a hand-off it takes. With none, it knows nothing of them.
  std::optional<config::Role> role;
  // How long one leg waits for the other. The default depends on `engine`.
  std::optional<Duration> handoff_timeout;
  // Prefill engines whose KV never arrives.
  std::vector<config::HostPort> unreachable;
  // If the KV does not arrive, the engine computes the prompt instead of failing.
  bool recomputes = false;
  // Where it publishes KV events, and replays them.
  std::optional<config::HostPort> kv_events;
  std::optional<config::HostPort> kv_replay;
};

Share shareOf(const Options& options);

// Reads a number from 0 to 10000, such as "2.5".
Result<double> parsePrice(std::string_view text);
// Reads "503", "usage", "none", or "error", "cut", "hang" or "drop" with an optional "@TOKENS".
Result<Fault> parseFault(std::string_view text);
// Reads the value of --fault, such as "cut@3=0.05".
Result<FaultRate> parseFaultRate(std::string_view text);

// The error names the flag at fault.
Result<void> validate(const Options& options);

} // namespace warmgate::sim
