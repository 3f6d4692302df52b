#pragma once

#include <array>
#include <cstdint>
#include <string_view>

namespace warmgate::router {

// What a top-level member means to us. A pre-warm keeps the tools, what splits a cache, and
// unknown members.
enum class Role : uint8_t {
  Model,
  Messages,
  Prompt,
  System,
  Instructions,
  Input,
  Tools,
  ToolServers,
  CacheOption,
  HostedCacheOption,
  ToolChoice,
  AutomaticMarker,
  MarkerOptions,
  Continues,
  Conversation,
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
  Role role;
};

constexpr auto kKnownKeys = std::to_array<KnownKey>({
    {"model", Role::Model},
    {"messages", Role::Messages},
    {"prompt", Role::Prompt},
    {"system", Role::System},
    {"instructions", Role::Instructions},
    {"input", Role::Input},
    {"stream", Role::Stream},
    {"max_tokens", Role::OutputLimit},
    {"max_completion_tokens", Role::OutputLimit},
    {"max_output_tokens", Role::OutputLimit},
    {"n_predict", Role::OutputLimit},
    {"tools", Role::Tools},
    {"functions", Role::Tools},
    {"mcp_servers", Role::ToolServers},
    {"n", Role::Choices},
    {"n_cmpl", Role::Choices},
    {"best_of", Role::Choices},
    {"id_slot", Role::Slot},
    {"cache_prompt", Role::CacheSwitch},
    {"tool_choice", Role::ToolChoice},
    {"cache_control", Role::AutomaticMarker},
    {"prompt_cache_options", Role::MarkerOptions},
    {"previous_response_id", Role::Continues},
    {"conversation", Role::Conversation},
    {"background", Role::Background},
    {"store", Role::Store},
    {"metadata", Role::Metadata},
    {"inference_geo", Role::HostedCacheOption},
    {"output_config", Role::HostedCacheOption},
    {"parallel_tool_calls", Role::HostedCacheOption},
    {"response_format", Role::HostedCacheOption},
    {"speed", Role::HostedCacheOption},
    {"text", Role::HostedCacheOption},
    {"verbosity", Role::HostedCacheOption},
    {"add_special_tokens", Role::CacheOption},
    {"cache_salt", Role::CacheOption},
    {"chat_template", Role::CacheOption},
    {"chat_template_kwargs", Role::CacheOption},
    {"documents", Role::CacheOption},
    {"enable_thinking", Role::CacheOption},
    {"extra_key", Role::CacheOption},
    {"lora", Role::CacheOption},
    {"lora_path", Role::CacheOption},
    {"mm_processor_kwargs", Role::CacheOption},
    {"prompt_cache_key", Role::CacheOption},
    {"reasoning", Role::CacheOption},
    {"reasoning_effort", Role::CacheOption},
    {"suffix", Role::CacheOption},
    {"thinking", Role::CacheOption},
    {"add_generation_prompt", Role::OutputOption},
    {"continue_final_message", Role::OutputOption},
    {"background_options", Role::OutputOption},
    {"bootstrap_host", Role::OutputOption},
    {"bootstrap_port", Role::OutputOption},
    {"bootstrap_room", Role::OutputOption},
    {"echo", Role::OutputOption},
    {"kv_transfer_params", Role::OutputOption},
    {"logprobs", Role::OutputOption},
    {"min_tokens", Role::OutputOption},
    {"n_probs", Role::OutputOption},
    {"prediction", Role::OutputOption},
    {"prompt_logprobs", Role::OutputOption},
    {"request_id", Role::OutputOption},
    {"return_token_ids", Role::OutputOption},
    {"rid", Role::OutputOption},
    {"stream_options", Role::StreamOptions},
    {"top_logprobs", Role::OutputOption},
});

} // namespace warmgate::router
