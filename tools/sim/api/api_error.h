#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "config/base/json_writer.h"

namespace warmgate::sim {

struct ApiError {
  int status = 400;
  std::string message;
  std::string_view code; // OpenAI's name for the cause, where it has one.
};

enum class ErrorShape : uint8_t {
  Vllm, // OpenAI's, but with the status as its code.
  OpenAi,
  Anthropic,
};

std::string errorBody(ErrorShape shape, const ApiError& error, std::string_view request_id);

inline void textOrNull(JsonWriter& writer, std::string_view name, std::string_view value) {
  value.empty() ? writer.null(name) : writer.text(name, value);
}

} // namespace warmgate::sim
