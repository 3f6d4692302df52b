#pragma once

#include <memory>

#include "tools/sim/api/reply.h"
#include "tools/sim/api/request.h"

namespace warmgate::sim {

// A message of the Messages API.
std::unique_ptr<Reply> makeAnthropicReply(const Request& request, ReplyLabel label);

} // namespace warmgate::sim
