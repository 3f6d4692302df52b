#include "router/protocol/endpoint_error.h"

#include <algorithm>
#include <array>
#include <charconv>

#include <fmt/format.h>

#include "config/base/json.h"
#include "config/base/json_writer.h"
#include "config/base/text.h"
#include "router/protocol/dialects/responses.h"

namespace warmgate::router {
namespace {

using config::contains;
using journal::Code;

// Claude Code tells an overflow by these.
constexpr std::string_view kOverflowWords = "prompt is too long";

// As vLLM, SGLang, llama-server and Ollama put it.
constexpr auto kSignsOfOverflow = std::to_array<std::string_view>(
    {"maximum context length", "exceeds the max_model_len", "longer than the maximum model length",
     "exceeds the available context size", "larger than the max context size",
     "exceeds the context length", "exceeds the context window", kOverflowWords});
constexpr auto kBeforePromptTokens =
    std::to_array<std::string_view>({"contains at least ", "input length (", "request (", "input (",
                                     "prompt length ", " tokens: "});
constexpr auto kBeforeOutputTokens = std::to_array<std::string_view>({"input messages and "});
constexpr auto kBeforeContextTokens = std::to_array<std::string_view>(
    {"maximum context length is ", "context size (", "max_model_len "});

// 0 if none of them is followed by one.
size_t numberAfter(std::span<const std::string_view> leads, std::string_view text) {
  size_t number = 0;
  for (const std::string_view lead : leads) {
    if (const size_t at = text.find(lead); number == 0 && at != std::string_view::npos) {
      std::from_chars(text.begin() + at + lead.size(), text.end(), number);
    }
  }
  return number;
}

} // namespace

EndpointError EndpointError::parse(int status, std::string_view json) {
  const Json parsed = Json::parse(json).value_or(Json());
  const Json& body = parsed["response"].isNull() ? parsed : parsed["response"];
  EndpointError error{status, fmt::format("the endpoint answered {} with no stream", status)};
  for (const Json* text :
       {&body["detail"], &body["message"], &body["error"], &body["error"]["message"]}) {
    error.message = text->is(Json::Kind::String) ? text->text : error.message;
    error.has_message |= text->is(Json::Kind::String);
  }
  for (const Json* text : {&body["code"], &body["error"]["code"]}) {
    error.code = text->is(Json::Kind::String) ? text->text : error.code;
  }
  return error;
}

bool EndpointError::isOverflow() const {
  const std::string words = config::lowerCase(message);
  return code == kOverflowCode || std::ranges::any_of(kSignsOfOverflow, [&words](auto sign) {
           return contains(words, sign);
         });
}

std::optional<std::string> EndpointError::asOverflow(Api api) const {
  if (!isOverflow()) {
    return std::nullopt;
  }
  const std::string words = config::lowerCase(message);
  if (api == Api::Responses && code != kOverflowCode) {
    return fmt::format(
        R"({{"error":{{"message":{},"type":"invalid_request_error","param":"input","code":"{}"}}}})",
        quoteJson(message), kOverflowCode);
  }
  if (api != Api::Messages || contains(words, kOverflowWords)) {
    return std::nullopt;
  }
  const size_t prompt = numberAfter(kBeforePromptTokens, words);
  const size_t context = numberAfter(kBeforeContextTokens, words);
  const size_t output = numberAfter(kBeforeOutputTokens, words);
  std::string text = fmt::format("{}: {}", kOverflowWords, message);
  if (prompt > context && context > 0) {
    text = fmt::format("{}: {} tokens > {} maximum", kOverflowWords, prompt, context);
  } else if (prompt > 0 && output > 0 && context > 0) {
    // Compacting would not help. At these words Claude Code asks for less output.
    text = fmt::format("input length and `max_tokens` exceed context limit: {} + {} > {}", prompt,
                       output, context);
  }
  return fmt::format(
      R"({{"type":"error","error":{{"type":"invalid_request_error","message":{}}}}})",
      quoteJson(text));
}

std::string EndpointError::asEvents(Api api, size_t events_before) const {
  const std::optional<std::string> overflow = asOverflow(api);
  if (api == Api::Responses && (overflow || code == kOverflowCode)) {
    return ResponsesDialect::failedEvent(kOverflowCode, message, events_before);
  }
  if (overflow) {
    return fmt::format("event: error\ndata: {}\n\n", *overflow);
  }
  // The code decides the error's type, by which clients choose to compact or to retry.
  const Code ours = status == 429       ? Code::RateLimited
                    : status / 100 == 4 ? Code::InvalidRequest
                                        : Code::UpstreamError;
  return dialectOf(api).errorEvent(ours, message, events_before);
}

} // namespace warmgate::router
