#pragma once

#include <memory>

#include "tools/sim/api/reply.h"
#include "tools/sim/api/request.h"

namespace warmgate::sim {

// For chat and text completions. The request comes with its API, caller and model.
Result<void> readOpenAiRequest(const Json& body, const Options& options, Request& request);

// A chat or text completion, with token ids where vLLM puts them.
std::unique_ptr<Reply> makeOpenAiReply(const Request& request, ReplyLabel label);

// For /v1/responses. The request comes with its caller, model and any earlier conversation.
Result<void> readResponsesRequest(const Json& body, const Options& options, Request& request);

// A response of the Responses API. It takes the request's conversation, and leaves it in `store`
// when the answer ends.
std::unique_ptr<Reply> makeResponsesReply(Request& request, ReplyLabel label, ResponseStore& store);

// For /v1/embeddings. The request comes with its caller and model.
Result<void> readEmbeddingsRequest(const Json& body, const Options& options, Request& request);
// Vectors of length 1 that depend on their input alone.
std::unique_ptr<Reply> makeEmbeddingsReply(const Request& request, ReplyLabel label);

} // namespace warmgate::sim
