#pragma once

#include <memory>

#include "tools/sim/reply.h"
#include "tools/sim/request.h"

namespace warmgate::sim {

// A message of the Messages API.
std::unique_ptr<Reply> makeAnthropicReply(const Request& request, ReplyLabel label);

} // namespace warmgate::sim
