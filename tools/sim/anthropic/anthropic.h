#pragma once

#include <memory>

#include "tools/sim/api/reply.h"
#include "tools/sim/api/request.h"

namespace warmgate::sim {

// For /v1/messages and its count_tokens. The request comes with its API, caller and model.
Result<void> readAnthropicRequest(const Json& body, const Options& options, Request& request);

// Renders a Messages body's tools, system and messages to the job's prompt. For a hosted model it
// also checks the blocks as Anthropic does, and plans the cache from their `cache_control`.
Result<void> renderMessages(const Json& body, Request& request);

// A message of the Messages API.
std::unique_ptr<Reply> makeAnthropicReply(const Request& request, ReplyLabel label);

} // namespace warmgate::sim
