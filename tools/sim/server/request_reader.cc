#include <utility>

#include <fmt/core.h>

#include "config/base/text.h"
#include "tools/sim/anthropic/anthropic.h"
#include "tools/sim/api/request.h"
#include "tools/sim/openai/openai.h"

namespace warmgate::sim {
namespace {

Result<Model, ApiError> modelFor(Api api, const Json& name, const Options& options) {
  if (!name.is(Json::Kind::String)) {
    return fail(ApiError{400, "the body must be a JSON object whose model is a string"});
  }
  const auto model = findModel(name.text, options);
  if (model && model->embeds == (api == Api::Embeddings)) {
    return *model;
  }
  std::string message = "there is no model " + config::quote(name.text);
  if (model) {
    message += " for this API";
  } else if (options.provider == Provider::None) {
    std::string_view lead_in = "; this engine serves ";
    for (const std::string& served : options.models) {
      message.append(std::exchange(lead_in, ", ")).append(config::quote(served));
    }
  }
  return fail(ApiError{404, message, "model_not_found"});
}

Result<void, ApiError> recallConversation(const Json& id, const ResponseStore& store,
                                          Request& request) {
  if (id.isNull()) {
    return {};
  }
  const StoredResponse* previous = store.find(id.text, request.caller.credential);
  if (previous == nullptr) {
    return fail(ApiError{400, fmt::format("previous response {} not found", config::quote(id.text)),
                         "previous_response_not_found"});
  }
  request.conversation.items = previous->items;
  return {};
}

Result<void> readFields(const Json& body, const Options& options, Request& request) {
  switch (request.api) {
  case Api::Chat:
  case Api::Completions:
    return readOpenAiRequest(body, options, request);
  case Api::Responses:
    return readResponsesRequest(body, options, request);
  case Api::Embeddings:
    return readEmbeddingsRequest(body, options, request);
  case Api::Messages:
  case Api::CountTokens:
    break;
  }
  return readAnthropicRequest(body, options, request);
}

} // namespace

Result<Request, ApiError> readRequest(Api api, std::string_view body, const Caller& caller,
                                      const Options& options, const ResponseStore& store) {
  const auto parsed = Json::parse(body);
  if (!parsed) {
    return fail(ApiError{400, parsed.error()});
  }
  const Json& json = *parsed;
  const auto model = modelFor(api, json["model"], options);
  if (!model) {
    return fail(model.error());
  }
  Request request{.api = api, .caller = caller, .model_name = json["model"].text, .model = *model};
  request.job.prices = model->prices;
  // A LoRA changes the attention state, so it shares no blocks with its base model.
  request.job.salt = hashText(request.model_name, 0);
  if (const Json& salt = json["cache_salt"]; !salt.isNull()) {
    request.job.salt = hashText(salt.compact(), request.job.salt);
  }
  if (api == Api::Responses) {
    if (const auto found = recallConversation(json["previous_response_id"], store, request);
        !found) {
      return fail(found.error());
    }
  }
  if (const auto read = readFields(json, options, request); !read) {
    return fail(ApiError{400, read.error()});
  }
  const auto leg = api == Api::CountTokens ? Leg() : readLeg(json, options);
  if (!leg) {
    return fail(ApiError{400, leg.error()});
  }
  request.leg = *leg;
  if (leg->kind == Leg::Kind::Prefill) {
    request.job.output_tokens = 1;
  }
  return request;
}

} // namespace warmgate::sim
