#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>

#include "tools/sim/api/api_error.h"
#include "tools/sim/engine/job.h"
#include "tools/sim/options.h"

namespace warmgate::sim {

struct Usage {
  size_t prompt_tokens = 0; // Including those read from the cache or written to it.
  CacheUse cache;
  size_t output_tokens = 0;
};

// The ids and settings that a reply is written with.
struct ReplyLabel {
  std::string request_id;
  std::string unique;  // For the ids that must not recur in another process.
  int64_t created = 0; // In seconds since the epoch.
  ErrorShape error_shape = ErrorShape::Vllm;
  EngineKind engine = EngineKind::Generic;
  bool hides_cached_tokens = false;
  std::string transfer_params; // As JSON, for the prefill leg of a hand-off.
};

// A tool call's input is the answer's words between these two.
constexpr std::string_view kToolInputStart = R"({"text":")";
constexpr std::string_view kToolInputEnd = R"("})";

inline std::string toolInput(std::span<const Token> tokens) {
  return std::string(kToolInputStart).append(textOf(tokens)).append(kToolInputEnd);
}

// An event without a name has no `event:` line.
inline std::string sseEvent(std::string_view name, std::string_view data) {
  std::string event = name.empty() ? "" : std::string("event: ").append(name).append("\n");
  return event.append("data: ").append(data).append("\n\n");
}

// The text of one response, in the shapes of its API.
class Reply {
public:
  explicit Reply(ReplyLabel label) : label_(std::move(label)) {}
  virtual ~Reply() = default;

  virtual std::string wholeBody(std::span<const Token> tokens, const Usage& usage) = 0;
  // Adds what the prefill leg of a hand-off answers with, in any API.
  std::string withHandOff(std::string body) const {
    return label_.transfer_params.empty()
               ? body
               : body.insert(body.rfind('}'), R"(,"kv_transfer_params":)" + label_.transfer_params);
  }
  std::string failureBody(const ApiError& error) const {
    return errorBody(label_.error_shape, error, label_.request_id);
  }

  // A stream is the opening events, which precede any work, those of each token, then the closing
  // or the error events. An API without streams leaves them empty.
  virtual std::string openingEvents() { return {}; }
  virtual std::string tokenEvents(Token /*token*/, const Usage& /*usage*/) { return {}; }
  virtual std::string closingEvents(std::span<const Token> /*tokens*/, const Usage& /*usage*/) {
    return {};
  }
  virtual std::string errorEvents(const ApiError& /*error*/) { return {}; }

protected:
  const ReplyLabel label_;
};

} // namespace warmgate::sim
