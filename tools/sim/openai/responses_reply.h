#pragma once

#include <memory>

#include "tools/sim/api/reply.h"
#include "tools/sim/api/request.h"

namespace warmgate::sim {

// A response of the Responses API. It takes the request's conversation, and leaves it in `store`
// when the answer ends.
std::unique_ptr<Reply> makeResponsesReply(Request& request, ReplyLabel label, ResponseStore& store);

} // namespace warmgate::sim
