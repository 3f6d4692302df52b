#include "tools/trial/chunk.h"

#include <vector>

#include <simdjson.h>

#include "config/base/text.h"

namespace warmgate::trial {
namespace {

using simdjson::SUCCESS;

// So that a trial's sums cannot overflow.
constexpr uint64_t kMaxPromptTokens = UINT32_MAX;

Result<Usage> readUsage(simdjson::dom::object json) {
  Usage usage;
  if (json["prompt_tokens"].get(usage.prompt_tokens) != SUCCESS ||
      json["completion_tokens"].get(usage.output_tokens) != SUCCESS) {
    return fail("the usage lacks prompt_tokens or completion_tokens");
  }
  if (uint64_t cached = 0; json["prompt_tokens_details"]["cached_tokens"].get(cached) == SUCCESS) {
    usage.cached_tokens = cached;
  }
  if (usage.prompt_tokens > kMaxPromptTokens || usage.cached_tokens > usage.prompt_tokens) {
    return fail("the usage has an impossible count of prompt or cached tokens");
  }
  return usage;
}

std::string_view textOf(simdjson::dom::object choice) {
  std::string_view text;
  if (choice["text"].get(text) == SUCCESS) {
    return text;
  }
  for (const char* name : {"content", "reasoning", "reasoning_content"}) {
    if (choice["delta"][name].get(text) == SUCCESS && !text.empty()) {
      return text;
    }
  }
  return {};
}

// llama-server gives them only among the logprobs.
void readIds(simdjson::dom::object choice, std::vector<uint64_t>& ids) {
  ids.clear();
  simdjson::dom::array list;
  const bool are_listed = choice["token_ids"].get(list) == SUCCESS;
  if (are_listed || choice["logprobs"]["content"].get(list) == SUCCESS) {
    for (const simdjson::dom::element item : list) {
      if (uint64_t id = 0; (are_listed ? item.get(id) : item["id"].get(id)) == SUCCESS) {
        ids.push_back(id);
      }
    }
  }
}

std::optional<double> logprobOf(simdjson::dom::object choice) {
  double value = 0;
  const auto logprobs = choice["logprobs"];
  const bool found = logprobs["content"].at(0)["logprob"].get(value) == SUCCESS ||
                     logprobs["token_logprobs"].at(0).get(value) == SUCCESS;
  return found ? std::optional(value) : std::nullopt;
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
  // These keep their memory, so that an event allocates nothing.
  thread_local simdjson::dom::parser parser;
  thread_local std::string padded;
  thread_local std::vector<uint64_t> ids;
  padded.reserve(data.size() + simdjson::SIMDJSON_PADDING);
  padded.assign(data);
  simdjson::dom::object event;
  if (parser.parse(padded).get(event) != SUCCESS) {
    return fail("an event is not a JSON object");
  }
  if (simdjson::dom::element error; event["error"].get(error) == SUCCESS && !error.is_null()) {
    return fail("an error event: " + excerptOf(simdjson::minify(error), secret));
  }
  Chunk chunk;
  if (simdjson::dom::object json; event["usage"].get(json) == SUCCESS) {
    const auto usage = readUsage(json);
    if (!usage) {
      return fail(usage.error());
    }
    chunk.usage = *usage;
  }
  if (simdjson::dom::object choice; event["choices"].at(0).get(choice) == SUCCESS) {
    readIds(choice, ids);
    chunk.text = textOf(choice);
    chunk.token_ids = ids;
    chunk.logprob = logprobOf(choice);
    if (std::string_view reason; choice["finish_reason"].get(reason) == SUCCESS) {
      chunk.finish_reason = reason;
    }
  }
  return chunk;
}

} // namespace warmgate::trial
