#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "tools/sim/openai_request.h"

namespace warmgate::sim {

struct Usage {
  size_t prompt_tokens = 0;
  size_t cached_tokens = 0;
  size_t output_tokens = 0;
};

std::string errorBody(const ApiError& error);
std::string modelsBody(std::string_view model, int64_t created);

// The text of one response in OpenAI's shapes, with token ids where vLLM puts them.
class OpenAiReply {
public:
  // `model` must outlive the reply. `created` is in seconds since the epoch.
  OpenAiReply(const OpenAiRequest& request, std::string_view model, std::string_view request_id,
              int64_t created);

  std::string wholeBody(std::span<const Token> tokens, const Usage& usage);

  // A stream is the opening events, one event for each token, then the closing or error events.
  std::string openingEvents();
  std::string tokenEvent(Token token);
  std::string closingEvents(const Usage& usage);
  static std::string errorEvents(const ApiError& error);

private:
  class Writer;
  struct Choice {
    std::span<const Token> tokens;
    bool opens = false;
    bool closes = false;
  };

  std::string object(const std::optional<Choice>& choice, const std::optional<Usage>& usage);
  void writeChoice(Writer& writer, const Choice& choice);
  void writePromptIdsOnce(Writer& writer);

  bool chat_;
  bool stream_;
  bool include_usage_;
  bool return_token_ids_;
  std::string_view finish_reason_;
  std::string_view model_;
  std::string id_;
  int64_t created_;
  std::vector<Token> unsent_prompt_ids_;
};

} // namespace warmgate::sim
