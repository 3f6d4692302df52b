#include "tools/trial/chunk.h"

#include <vector>

#include "config/base/json_reader.h"
#include "config/base/text.h"

namespace warmgate::trial {
namespace {

// This limit keeps a trial's sums from overflowing.
constexpr uint64_t kMaxPromptTokens = UINT32_MAX;

Result<Usage> readUsage(const Json& json) {
  const std::optional<uint64_t> prompt = json["prompt_tokens"].count();
  const std::optional<uint64_t> output = json["completion_tokens"].count();
  if (!prompt || !output) {
    return fail("the usage lacks prompt_tokens or completion_tokens");
  }
  Usage usage;
  usage.prompt_tokens = *prompt;
  usage.output_tokens = *output;
  usage.cached_tokens = json["prompt_tokens_details"]["cached_tokens"].count();
  if (usage.prompt_tokens > kMaxPromptTokens || usage.cached_tokens > usage.prompt_tokens) {
    return fail("the usage has an impossible count of prompt or cached tokens");
  }
  return usage;
}

std::string_view textOfChoice(const Json& choice) {
  const Json& delta = choice["delta"];
  for (const Json* text :
       {&choice["text"], &delta["content"], &delta["reasoning"], &delta["reasoning_content"]}) {
    if (text->is(Json::Kind::String) && !text->text.empty()) {
      return text->text;
    }
  }
  return {};
}

// llama-server gives token ids only among the logprobs.
void readIds(const Json& choice, std::vector<uint64_t>& ids) {
  ids.clear();
  const bool are_listed = choice["token_ids"].is(Json::Kind::Array);
  for (const Json& item :
       (are_listed ? choice["token_ids"] : choice["logprobs"]["content"]).items) {
    if (const std::optional<uint64_t> id = (are_listed ? item : item["id"]).count()) {
      ids.push_back(*id);
    }
  }
}

std::optional<double> logprobOf(const Json& logprobs) {
  const std::optional<double> in_chat = logprobs["content"].item(0)["logprob"].number();
  return in_chat ? in_chat : logprobs["token_logprobs"].item(0).number();
}

} // namespace

std::string excerptOf(std::string_view error, std::string_view secret) {
  std::string text(config::trim(error).substr(0, kMaxErrorBytes + secret.size()));
  for (size_t at = 0; !secret.empty() && (at = text.find(secret, at)) != std::string::npos; ++at) {
    text.replace(at, secret.size(), secret.size(), '*');
  }
  return config::printable(text.substr(0, kMaxErrorBytes));
}

Result<Chunk> Chunk::read(std::string_view data, std::string_view secret) {
  thread_local Json event;
  thread_local std::vector<uint64_t> ids;
  if (!readJson(data, event) || !event.is(Json::Kind::Object)) {
    return fail("an event is not a JSON object");
  }
  if (const Json& error = event["error"]; !error.isNull()) {
    return fail("an error event: " + excerptOf(error.compact(), secret));
  }
  const Json& choice = event["choices"].item(0);
  readIds(choice, ids);
  Chunk chunk{textOfChoice(choice), ids, logprobOf(choice["logprobs"])};
  if (const Json& reason = choice["finish_reason"]; reason.is(Json::Kind::String)) {
    chunk.finish_reason = reason.text;
  }
  if (event["usage"].is(Json::Kind::Object)) {
    const auto usage = readUsage(event["usage"]);
    if (!usage) {
      return fail(usage.error());
    }
    chunk.usage = *usage;
  }
  return chunk;
}

} // namespace warmgate::trial
