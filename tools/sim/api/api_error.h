#pragma once

#include <cstdint>
#include <string>
#include <string_view>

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

} // namespace warmgate::sim
