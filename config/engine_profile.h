#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string_view>

namespace warmgate::config {

enum class EngineKind : uint8_t {
  Auto,
  Vllm,
  Sglang,
  LlamaCpp,
  OpenAi,
  Anthropic,
  Generic,
  LlamaRouter,
  Ollama
};
enum class ApiFamily : uint8_t { OpenAi, Anthropic };

// When a request can use a prefix that another is still computing.
enum class PrefillSharing : uint8_t {
  Unknown,
  WhenScheduled,
  WhenComputed,
  WhenIdle, // Only one request can, once the other has ended. So a hold gains nothing.
};

// The names that an engine takes for a model, besides the one that it lists.
enum class ModelNaming : uint8_t {
  Plain,
  Adapters, // BASE:ADAPTER, where it lists the adapter alone.
  Tags,     // In any case, and without the tag `latest`.
};

// How a prompt's KV passes from a prefill engine to a decode engine.
enum class HandOff : uint8_t {
  None,
  Sequential, // The prefill's reply has parameters for the decode request.
  Bootstrap,  // Both requests go at once, and neither engine can work without the other.
};

// Everything that differs between kinds of engine, so that other code need not test for a kind.
struct EngineProfile {
  // What an operator can do about each trouble. Empty if nothing is known.
  struct Advice {
    std::string_view uncounted_hits; // For the log and the console. The rest are for preflight.
    std::string_view no_count = "Have it report usage.prompt_tokens_details.cached_tokens, or set "
                                "the route's prewarm.mode to off";
    std::string_view misses = "Turn on its prefix cache, give each replica an endpoint of its own, "
                              "or set cache.release_delay";
    std::string_view no_metrics;
    std::string_view alias_flag;
  };

  EngineKind kind = EngineKind::Generic;
  std::string_view name;             // As the config spells it.
  std::optional<ApiFamily> provider; // It is that hosted provider, and serves no other API.
  bool is_self_hosted = false;       // `auto` and `generic` may well be a provider.
  // A paged engine keeps a prefix until it needs the memory, reports its load in /metrics and its
  // name in /v1/models, and accepts `stream_options`.
  bool is_paged = false;
  bool has_slots = false; // Like llama-server, which lists its slots in /props.
  PrefillSharing sharing = PrefillSharing::WhenComputed;
  HandOff hand_off = HandOff::None;
  bool checks_model_name = false;
  ModelNaming naming = ModelNaming::Plain;
  std::string_view ready_page;         // It answers 503 unless the engine can serve.
  std::string_view layout_page;        // It tells of ranks or KV events.
  bool may_hoist_system_turns = false; // In the Messages API, if the model's template needs that.
  bool counts_hits = true;             // If not, a count that it gives is a placeholder.
  bool takes_cache_salt = false;
  bool streams_usage_unasked = false;
  bool keeps_connections = true;
  bool ignores_thinking_budget = false; // It accepts an output limit below the budget.
  size_t least_responses_output = 16;   // The lowest limit that it takes in the Responses API.
  Advice advice;

  bool isHosted() const { return provider.has_value(); }
  // If not, any outage may have been a restart.
  bool showsRestarts() const { return is_paged || has_slots || isHosted(); }
  // False only if the engine is known not to serve this API.
  bool serves(ApiFamily family) const { return provider.value_or(family) == family; }
};

// In the order of the enum.
std::span<const EngineProfile> engineProfiles();

inline const EngineProfile& profileOf(EngineKind kind) {
  return engineProfiles()[static_cast<size_t>(kind)];
}

inline std::string_view name(EngineKind kind) {
  return profileOf(kind).name;
}

} // namespace warmgate::config
