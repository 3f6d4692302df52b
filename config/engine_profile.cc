#include "config/engine_profile.h"

#include <array>

namespace warmgate::config {
namespace {

constexpr std::string_view kProviderMisses =
    "Check cache.min_tokens and cache.breakpoints for this model, or set cache.release_delay";

constexpr auto kProfiles = std::to_array<EngineProfile>({
    // Treated as generic until the first health check identifies the engine.
    {.kind = EngineKind::Auto,
     .name = "auto",
     .sharing = PrefillSharing::Unknown,
     .hand_off = HandOff::Sequential},
    {.kind = EngineKind::Vllm,
     .name = "vllm",
     .is_self_hosted = true,
     .is_paged = true,
     .sharing = PrefillSharing::WhenScheduled,
     .hand_off = HandOff::Sequential,
     .checks_model_name = true,
     .ready_page = "/health",
     .layout_page = "/kv_event_sources",
     .may_hoist_system_turns = true,
     .takes_cache_salt = true,
     .advice =
         {"it has given no count of cached tokens; start it with "
          "--enable-prompt-tokens-details",
          "Start vLLM with --enable-prompt-tokens-details",
          "Start vLLM with --enable-prefix-caching, and give each replica an endpoint of its own",
          "Start vLLM without --disable-log-stats", "--served-model-name"}},
    {.kind = EngineKind::Sglang,
     .name = "sglang",
     .is_self_hosted = true,
     .is_paged = true,
     .sharing = PrefillSharing::Unknown, // It depends on its scheduling policy and chunk size.
     .hand_off = HandOff::Bootstrap,
     .naming = ModelNaming::Adapters,
     .ready_page = "/ready",
     .layout_page = "/server_info",
     .takes_cache_salt = true,
     .ignores_thinking_budget = true,
     .advice = {"it has given no count of cached tokens; start it with --enable-cache-report",
                "Start SGLang with --enable-cache-report, and without --disable-radix-cache",
                "Start SGLang without --disable-radix-cache, and give each replica an endpoint of "
                "its own",
                "Start SGLang with --enable-metrics", "--served-model-name"}},
    // Its usage is in `timings`, which would move into the hidden event if we asked for usage. An
    // idle connection would tie up one of its few threads.
    {.kind = EngineKind::LlamaCpp,
     .name = "llama.cpp",
     .is_self_hosted = true,
     .has_slots = true,
     .streams_usage_unasked = true,
     .keeps_connections = false,
     .ignores_thinking_budget = true,
     .least_responses_output = 1,
     .advice = {.misses = "Start llama-server without --no-cache-prompt, and with --swa-full",
                .alias_flag = "--alias"}},
    {.kind = EngineKind::OpenAi,
     .name = "openai",
     .provider = ApiFamily::OpenAi,
     .advice = {.misses = kProviderMisses}},
    {.kind = EngineKind::Anthropic,
     .name = "anthropic",
     .provider = ApiFamily::Anthropic,
     .advice = {.misses = kProviderMisses}},
    {.kind = EngineKind::Generic,
     .name = "generic",
     .sharing = PrefillSharing::Unknown,
     .hand_off = HandOff::Sequential},
    // llama-server with --models-dir. Each model has a process and slots of its own.
    {.kind = EngineKind::LlamaRouter,
     .name = "llama.cpp-router",
     .is_self_hosted = true,
     .sharing = PrefillSharing::WhenIdle,
     .checks_model_name = true,
     .streams_usage_unasked = true,
     .keeps_connections = false,
     .ignores_thinking_budget = true,
     .least_responses_output = 1},
    {.kind = EngineKind::Ollama,
     .name = "ollama",
     .is_self_hosted = true,
     .sharing = PrefillSharing::WhenIdle,
     .checks_model_name = true,
     .naming = ModelNaming::Tags,
     .counts_hits = false,
     .advice = {.no_count = "Use a release of Ollama that counts cached tokens"}},
});

static_assert([] {
  for (size_t i = 0; i < kProfiles.size(); ++i) {
    if (kProfiles[i].kind != static_cast<EngineKind>(i)) {
      return false;
    }
  }
  return true;
}());

} // namespace

std::span<const EngineProfile> engineProfiles() {
  return kProfiles;
}

} // namespace warmgate::config
