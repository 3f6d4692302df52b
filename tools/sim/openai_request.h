#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "config/result.h"
#include "tools/sim/job.h"
#include "tools/sim/options.h"

namespace warmgate::sim {

enum class Api : uint8_t { Chat, Completions };

struct ApiError {
  int status = 400;
  std::string message;
};

struct OpenAiRequest {
  Api api = Api::Chat;
  Job job;
  bool ends_at_limit = false; // Rather than where the model would stop by itself.
  bool stream = false;
  bool include_usage = false;
  bool return_token_ids = false;
};

// Checks a body and renders its prompt to tokens. Fields that the simulation has no use for, such
// as `temperature`, are ignored.
Result<OpenAiRequest, ApiError> readOpenAiRequest(Api api, std::string_view body,
                                                  const Options& options);

} // namespace warmgate::sim
