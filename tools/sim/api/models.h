#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "tools/sim/engine/job.h"
#include "tools/sim/options.h"

namespace warmgate::sim {

enum class Caching : uint8_t {
  Blocks,      // A self-hosted engine's, which needs no plan.
  Intervals,   // OpenAI's before GPT-5.6.
  Breakpoints, // Anthropic's, and OpenAI's from GPT-5.6.
};

// What a provider has published about one model.
struct Model {
  Caching caching = Caching::Blocks;
  size_t min_cached_tokens = 0;
  size_t interval_tokens = 0;
  Duration short_lifetime{};
  Duration long_lifetime{};
  CachePrices prices;
  bool reasons = false;
  bool embeds = false;
  bool thinking_keys_everything = false; // Rather than only the messages.

  bool hosted() const { return caching != Caching::Blocks; }
};

// Nothing if no such model is served.
std::optional<Model> findModel(std::string_view name, const Options& options);
// The answer to GET /v1/models. `created` is in seconds since the epoch.
std::string modelsBody(const Options& options, int64_t created);

} // namespace warmgate::sim
