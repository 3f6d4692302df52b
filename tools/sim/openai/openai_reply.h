#pragma once

#include <memory>

#include "tools/sim/api/reply.h"
#include "tools/sim/api/request.h"

namespace warmgate::sim {

// A chat or text completion, with token ids where vLLM puts them.
std::unique_ptr<Reply> makeOpenAiReply(const Request& request, ReplyLabel label);

} // namespace warmgate::sim
