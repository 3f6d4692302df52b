#include "router/protocol/dialects/messages.h"
#include "router/protocol/dialects/responses.h"

namespace warmgate::router {
namespace {

using config::ApiFamily;

const OpenAiDialect kChat({.api = Api::Chat,
                           .name = "chat",
                           .path = "/v1/chat/completions",
                           .prompt_key = "messages",
                           .own_keys = {"prompt_cache_options", "store"},
                           .has_messages = true,
                           .metadata_needs_store = true,
                           .streams_usage_on_request = true,
                           .hides_reasoning = true,
                           .has_always_handed_off = true});
const OpenAiDialect kCompletions({.api = Api::Completions,
                                  .name = "completions",
                                  .path = "/v1/completions",
                                  .prompt_key = "prompt",
                                  .streams_usage_on_request = true,
                                  .has_always_handed_off = true});
const ResponsesDialect
    kResponses({.api = Api::Responses,
                .name = "responses",
                .path = "/v1/responses",
                .prompt_key = "input",
                .own_keys = {"background", "instructions", "prompt_cache_options", "store"},
                .text_part_type = "input_text",
                .has_messages = true,
                .has_items = true,
                .stores_by_default = true,
                .has_typed_events = true,
                .always_counts_cache_hits = true});
const MessagesDialect kMessages({.api = Api::Messages,
                                 .family = ApiFamily::Anthropic,
                                 .name = "messages",
                                 .path = "/v1/messages",
                                 .prompt_key = "messages",
                                 .own_keys = {"cache_control", "system"},
                                 .marker_key = "cache_control",
                                 .ping = "event: ping\ndata: {\"type\": \"ping\"}\n\n",
                                 .has_messages = true,
                                 .has_typed_events = true,
                                 .can_pin_slot = false});
const OpenAiDialect kOtherOpenAi({.api = Api::OtherOpenAi, .has_typed_events = true});
const MessagesDialect kOtherAnthropic({.api = Api::OtherAnthropic,
                                       .family = ApiFamily::Anthropic,
                                       .has_typed_events = true});
const ResponsesDialect kStored({.api = Api::Stored, .name = "stored", .has_typed_events = true});

constexpr std::array<const Dialect*, 7> kDialects = {
    &kChat, &kCompletions, &kResponses, &kMessages, &kOtherOpenAi, &kOtherAnthropic, &kStored};

} // namespace

std::span<const Dialect* const> dialects() {
  return kDialects;
}

} // namespace warmgate::router
