#pragma once

#include "tools/sim/api/request.h"

namespace warmgate::sim {

// Renders a Messages body's tools, system and messages to the job's prompt. For a hosted model it
// also checks the blocks as Anthropic does, and plans the cache from their `cache_control`.
Result<void> renderMessages(const Json& body, Request& request);

} // namespace warmgate::sim
