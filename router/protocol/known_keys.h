#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <string_view>

#include "config/base/text.h"

namespace warmgate::router {

// What a top-level member means to us. A pre-warm keeps the tools, what splits a cache, and
// unknown members.
enum class KeyRole : uint8_t {
  Model,
  Messages,
  Prompt,
  Preamble,
  Input,
  Tools,
  ToolServers,
  CacheOption,
  CacheSalt,
  HostedCacheOption,
  OutputConfig,
  ContextManagement,
  ToolChoice,
  CacheSetting,
  Conversation,
  HeldState, // It may name state that the endpoint holds.
  Effect,    // A pre-warm with it would spend or run something, and without it would miss.
  OtherModels,
  Steering, // It tells an engine where or under which id to work, which is the gateway's business.
  Background,
  Store,
  Metadata,
  Stream,
  StreamOptions,
  OutputLimit,
  Choices,
  Slot,
  CacheSwitch,
  OutputOption,
};

struct KnownKey {
  std::string_view key;
  KeyRole role;
};

inline constexpr auto kKnownKeys = std::to_array<KnownKey>({
    {"model", KeyRole::Model},
    {"messages", KeyRole::Messages},
    {"prompt", KeyRole::Prompt},
    {"system", KeyRole::Preamble},
    {"instructions", KeyRole::Preamble},
    {"input", KeyRole::Input},
    {"stream", KeyRole::Stream},
    {"max_tokens", KeyRole::OutputLimit},
    {"max_completion_tokens", KeyRole::OutputLimit},
    {"max_output_tokens", KeyRole::OutputLimit},
    {"n_predict", KeyRole::OutputLimit},
    {"tools", KeyRole::Tools},
    {"functions", KeyRole::Tools},
    {"mcp_servers", KeyRole::ToolServers},
    {"n", KeyRole::Choices},
    {"n_cmpl", KeyRole::Choices},
    {"best_of", KeyRole::Choices},
    {"id_slot", KeyRole::Slot},
    {"cache_prompt", KeyRole::CacheSwitch},
    {"tool_choice", KeyRole::ToolChoice},
    {"cache_control", KeyRole::CacheSetting},
    {"prompt_cache_options", KeyRole::CacheSetting},
    {"previous_response_id", KeyRole::HeldState},
    {"conversation", KeyRole::Conversation},
    {"background", KeyRole::Background},
    {"store", KeyRole::Store},
    {"metadata", KeyRole::Metadata},
    {"context_management", KeyRole::ContextManagement},
    {"container", KeyRole::HeldState},
    {"items", KeyRole::Input},
    {"session_params", KeyRole::HeldState},
    {"thread", KeyRole::HeldState},
    {"compaction", KeyRole::Effect},
    {"fallback_credit_token", KeyRole::Effect},
    {"input_ids", KeyRole::Effect},
    {"plugins", KeyRole::Effect},
    {"prompt_embeds", KeyRole::Effect},
    {"resumption", KeyRole::Effect},
    {"web_search_options", KeyRole::Effect},
    {"fallbacks", KeyRole::OtherModels},
    {"lora", KeyRole::OtherModels},
    {"lora_path", KeyRole::OtherModels},
    {"models", KeyRole::OtherModels},
    {"moderation", KeyRole::OtherModels},
    {"preset", KeyRole::OtherModels},
    {"bootstrap_host", KeyRole::Steering},
    {"bootstrap_port", KeyRole::Steering},
    {"bootstrap_room", KeyRole::Steering},
    {"data_parallel_rank", KeyRole::Steering},
    {"disagg_prefill_dp_rank", KeyRole::Steering},
    {"ec_transfer_params", KeyRole::Steering},
    {"kv_transfer_params", KeyRole::Steering},
    {"priority", KeyRole::Steering},
    {"request_id", KeyRole::Steering},
    {"rid", KeyRole::Steering},
    {"routed_dp_rank", KeyRole::Steering},
    {"inference_geo", KeyRole::HostedCacheOption},
    {"output_config", KeyRole::OutputConfig},
    {"parallel_tool_calls", KeyRole::HostedCacheOption},
    {"prompt_cache_key", KeyRole::HostedCacheOption},
    {"response_format", KeyRole::HostedCacheOption},
    {"speed", KeyRole::HostedCacheOption},
    {"text", KeyRole::HostedCacheOption},
    {"verbosity", KeyRole::HostedCacheOption},
    {"add_special_tokens", KeyRole::CacheOption},
    {"cache_salt", KeyRole::CacheSalt},
    {"chat_template", KeyRole::CacheOption},
    {"chat_template_kwargs", KeyRole::CacheOption},
    {"documents", KeyRole::CacheOption},
    {"enable_thinking", KeyRole::CacheOption},
    {"extra_key", KeyRole::CacheOption},
    {"images_config", KeyRole::CacheOption},
    {"media_io_kwargs", KeyRole::CacheOption},
    {"previous_input_messages", KeyRole::CacheOption},
    {"truncate_prompt_tokens", KeyRole::CacheOption},
    {"mm_processor_kwargs", KeyRole::CacheOption},
    {"reasoning", KeyRole::CacheOption},
    {"reasoning_effort", KeyRole::CacheOption},
    {"suffix", KeyRole::CacheOption},
    {"thinking", KeyRole::CacheOption},
    {"add_generation_prompt", KeyRole::OutputOption},
    {"continue_final_message", KeyRole::OutputOption},
    {"background_options", KeyRole::OutputOption},
    {"diagnostics", KeyRole::OutputOption},
    {"echo", KeyRole::OutputOption},
    {"logprobs", KeyRole::OutputOption},
    {"min_tokens", KeyRole::OutputOption},
    {"n_probs", KeyRole::OutputOption},
    {"prediction", KeyRole::OutputOption},
    {"prompt_logprobs", KeyRole::OutputOption},
    {"return_token_ids", KeyRole::OutputOption},
    {"session_id", KeyRole::OutputOption},
    {"stream_options", KeyRole::StreamOptions},
    {"top_logprobs", KeyRole::OutputOption},
});

// The providers' other members. They are known to be harmless in a pre-warm.
inline constexpr auto kHarmlessKeys = std::to_array<std::string_view>({
    "access_programs",
    "audio",
    "billing_policy",
    "frequency_penalty",
    "function_call",
    "image",
    "include",
    "logit_bias",
    "max_tool_calls",
    "modalities",
    "presence_penalty",
    "prompt_cache_retention",
    "safety_identifier",
    "seed",
    "server_timeout_minutes",
    "service_tier",
    "stop",
    "stop_sequences",
    "storage_routing",
    "temperature",
    "top_k",
    "top_p",
    "truncation",
    "user",
});

// Null if it is not known.
inline const KnownKey* findKey(std::string_view key) {
  const auto* known = std::ranges::find(kKnownKeys, key, &KnownKey::key);
  return known != kKnownKeys.end() ? known : nullptr;
}

// The value of a member of flattened JSON, if it is a string.
inline std::string_view flatText(std::string_view flattened,
                                 std::string_view quoted_key_and_quote) {
  const size_t at = flattened.find(quoted_key_and_quote);
  flattened.remove_prefix(at == flattened.npos ? flattened.size()
                                               : at + quoted_key_and_quote.size());
  return flattened.substr(0, flattened.find('"'));
}

inline bool forcesTool(std::string_view flattened_choice) {
  return !flattened_choice.empty() && !config::contains(flattened_choice, R"(""auto")") &&
         !config::contains(flattened_choice, R"(""none")") &&
         flatText(flattened_choice, R"("type":")") != "auto" &&
         flatText(flattened_choice, R"("type":")") != "none";
}

} // namespace warmgate::router
