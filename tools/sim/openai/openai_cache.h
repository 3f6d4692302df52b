#pragma once

#include <vector>

#include "tools/sim/api/request.h"

namespace warmgate::sim {

// The places in a prompt that matter to a model that caches at breakpoints, shortest first.
struct OpenAiBoundaries {
  std::vector<Prefix> marked;
  std::vector<Prefix> message_ends; // Of the messages that may take the implicit breakpoint.
  bool first_ends_developer_block = false;
};

// The part of the cache key that is not the prompt: the caller, the model and some settings.
std::string openAiCacheScope(const Json& body, const Request& request);
// Checks the body's cache settings, and plans the cache for the job's prompt.
Result<void> planOpenAiCache(const Json& body, const OpenAiBoundaries& boundaries,
                             Request& request);

} // namespace warmgate::sim
