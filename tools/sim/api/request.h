#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "config/base/json.h"
#include "config/base/result.h"
#include "tools/sim/api/api_error.h"
#include "tools/sim/api/leg.h"
#include "tools/sim/api/models.h"
#include "tools/sim/api/response_store.h"
#include "tools/sim/engine/job.h"
#include "tools/sim/options.h"

namespace warmgate::sim {

enum class Api : uint8_t { Chat, Completions, Responses, Embeddings, Messages, CountTokens };

// What a request's headers say about who sent it.
struct Caller {
  std::string credential; // Each has a cache and stored responses of its own.
  bool uses_betas = false;
};

struct Request {
  // For the Responses API.
  struct Conversation {
    bool store = true;
    std::vector<Json> items;  // Those of earlier responses, then the input.
    std::vector<Json> echoed; // The settings that the response repeats.
  };
  struct Embeddings {
    std::vector<uint64_t> input_hashes;
    size_t dimensions = 0;
    bool base64 = false;
  };

  Api api = Api::Chat;
  Caller caller;
  std::string model_name;
  Model model;
  Job job;
  std::string forced_tool;    // The answer is a call of this tool, if there is one.
  bool ends_at_limit = false; // Rather than where the model would stop by itself.
  bool stream = false;
  bool include_usage = false;
  bool return_token_ids = false;
  Conversation conversation;
  Embeddings embeddings;
  Leg leg;
};

// Checks a body as its API would, renders its prompt and plans its use of the cache. Fields that
// the simulation has no use for, such as `temperature`, are ignored.
Result<Request, ApiError> readRequest(Api api, std::string_view body, const Caller& caller,
                                      const Options& options, const ResponseStore& store);

} // namespace warmgate::sim
