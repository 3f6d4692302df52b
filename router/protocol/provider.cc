#include "router/protocol/provider.h"

#include <algorithm>
#include <array>
#include <charconv>

#include "config/base/text.h"

namespace warmgate::router {
namespace {

using namespace std::chrono_literals;

struct Minimum {
  std::string_view model; // A part of the name, which a cloud may have wrapped.
  size_t tokens;
};

constexpr size_t kUsualMinTokens = 1024;
constexpr auto kAnthropicMinimums = std::to_array<Minimum>({
    {"opus-4-5", 4096},
    {"opus-4-6", 4096},
    {"haiku-4-5", 4096},
    {"opus-4-7", 2048},
    {"3-5-haiku", 2048},
    {"3-haiku", 2048},
    {"mythos-preview", 2048},
    {"opus-5", 512},
    {"sonnet-5-5", 512},
    {"haiku-5", 512},
    {"fable-5", 512},
    {"mythos-5", 512},
});

ModelRules anthropicRules(std::string model) {
  // Some resellers write a version with a dot.
  std::ranges::replace(model, '.', '-');
  const auto* known = std::ranges::find_if(kAnthropicMinimums, [&model](const Minimum& row) {
    return config::contains(model, row.model);
  });
  return {.at_breakpoints = true,
          .min_tokens = known != kAnthropicMinimums.end() ? known->tokens : kUsualMinTokens,
          .lifetime = 5min};
}

// Major and minor, of a name such as "ft:gpt-5.6-sol". Zeros for another family.
std::pair<int, int> gptVersion(std::string_view model) {
  constexpr std::string_view kFamily = "gpt-";
  std::pair version(0, 0);
  if (const size_t at = model.find(kFamily); at != std::string_view::npos) {
    const char* rest =
        std::from_chars(model.begin() + at + kFamily.size(), model.end(), version.first).ptr;
    if (rest != model.end() && *rest == '.') {
      std::from_chars(rest + 1, model.end(), version.second);
    }
  }
  return version.first == 35 ? std::pair(3, 5) : version; // As Azure spells it.
}

ModelRules openAiRules(std::string_view model, std::optional<bool> at_breakpoints) {
  const std::pair version = gptVersion(model);
  const bool only_there = at_breakpoints.value_or(version >= std::pair(5, 6));
  // Their prefixes last up to a day by default, and typically half an hour.
  const bool is_small = config::contains(model, "-nano") ||
                        (config::contains(model, "-mini") && !config::contains(model, "codex"));
  const bool keeps_longer = !is_small && (version == std::pair(4, 1) || version.first == 5);
  return {.at_breakpoints = only_there,
          .reasons = version.first != 3 && version.first != 4,
          .min_tokens = version == std::pair(5, 5) ? 2 * kUsualMinTokens : kUsualMinTokens,
          .lifetime = only_there || keeps_longer ? 30min : 5min};
}

} // namespace

ModelRules rulesFor(const config::Endpoint& endpoint, std::string_view model) {
  if (!endpoint.profile().isHosted()) {
    return {.reasons = endpoint.metered && gptVersion(model).first >= 5};
  }
  const config::Cache& cache = endpoint.cache;
  ModelRules rules = endpoint.profile().provider == config::ApiFamily::Anthropic
                         ? anthropicRules(config::lowerCase(model))
                         : openAiRules(model, cache.breakpoints);
  rules.min_tokens = cache.min_tokens.find(model).value_or(rules.min_tokens);
  rules.lifetime = cache.lifetime.value_or(rules.lifetime);
  return rules;
}

} // namespace warmgate::router
