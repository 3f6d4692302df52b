#pragma once

#include <memory>

#include "tools/sim/api/reply.h"
#include "tools/sim/api/request.h"

namespace warmgate::sim {

// For /v1/embeddings. The request comes with its caller and model.
Result<void> readEmbeddingsRequest(const Json& body, const Options& options, Request& request);
// Vectors of length 1 that depend on their input alone.
std::unique_ptr<Reply> makeEmbeddingsReply(const Request& request, ReplyLabel label);

} // namespace warmgate::sim
