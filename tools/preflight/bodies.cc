#include "tools/preflight/bodies.h"

#include <algorithm>
#include <random>

#include <fmt/core.h>

#include "config/base/json_writer.h"
#include "router/protocol/scan/scan.h"
#include "tools/trial/workloads/plan.h"

namespace warmgate::preflight {
namespace {

using config::EngineKind;
using router::Api;

constexpr size_t kLeastPrefixTokens = 1024;
constexpr size_t kMostPrefixTokens = 16'384;
constexpr size_t kAnswerTokens = 16;
// A reasoning model shows nothing until it has thought.
constexpr size_t kReasoningTokens = 512;
// A question, and what a chat template adds.
constexpr size_t kFramingTokens = 64;

} // namespace

Bodies::Bodies(const config::Endpoint& endpoint, EngineKind engine, const config::Route& route,
               std::string model)
    : recipient_{engine, router::rulesFor(endpoint, model)},
      api_(recipient_.profile().provider == config::ApiFamily::Anthropic ? Api::Messages
                                                                         : Api::Chat),
      model_(std::move(model)) {
  const size_t least =
      std::max(recipient_.rules.min_tokens,
               std::clamp(route.prewarm.min_prefix_tokens, kLeastPrefixTokens, kMostPrefixTokens));
  prefix_tokens_ = least + least / 4;
  std::random_device entropy;
  prefix_ = trial::writePrompt({{uint64_t{entropy()} << 32 | entropy(), prefix_tokens_}});
}

bool Bodies::fallBackToCompletions() {
  return !recipient_.profile().isHosted() && std::exchange(api_, Api::Completions) == Api::Chat;
}

std::string Bodies::body(std::string_view prefix, std::string_view question, size_t output_tokens,
                         std::string_view more) const {
  const std::string start = fmt::format(R"({{"model":{},"{}":{}{},)", quoteJson(model_),
                                        recipient_.profile().provider == config::ApiFamily::OpenAi
                                            ? "max_completion_tokens"
                                            : "max_tokens",
                                        output_tokens, more);
  if (api_ == Api::Completions) {
    return fmt::format(R"({}"prompt":"{}{}"}})", start, prefix, question);
  }
  const auto marked = [prefix](std::string_view marker) {
    return fmt::format(R"([{{"type":"text","text":"{}",{}}}])", prefix, marker);
  };
  std::string opening = R"("messages":[)";
  if (!prefix.empty() && api_ == Api::Messages) {
    opening = fmt::format(R"("system":{},{})", marked(R"("cache_control":{"type":"ephemeral"})"),
                          opening);
  } else if (!prefix.empty()) {
    opening += fmt::format(R"({{"role":"system","content":{}}},)",
                           recipient_.rules.at_breakpoints
                               ? marked(R"("prompt_cache_breakpoint":{"mode":"explicit"})")
                               : quoteJson(prefix));
  }
  return fmt::format(R"({}{}{{"role":"user","content":"{}"}}]}})", start, opening, question);
}

size_t Bodies::greetingTokens() const {
  return recipient_.rules.reasons ? kReasoningTokens : kAnswerTokens;
}

std::string Bodies::greeting() const {
  return body("", "Say hello.", greetingTokens(), R"(,"stream":true)");
}

std::string Bodies::sharer(size_t number, std::optional<size_t> slot) const {
  return body(prefix_, fmt::format("What is word {}?", number + 1), kAnswerTokens,
              slot ? fmt::format(R"(,"id_slot":{})", *slot) : "");
}

std::string Bodies::prewarm(std::optional<size_t> slot) const {
  const router::Hasher hasher("only positions matter here");
  std::string padded = sharer(0, std::nullopt);
  const std::string_view text = router::padForScan(padded);
  router::ScannedBody scan = router::scanBody(api_, text, hasher).value();
  const router::Prompt prompt(std::move(scan.pieces), {}, hasher);
  const size_t shared = api_ == Api::Completions ? prompt.lengthThrough(0, prefix_.size())
                                                 : prompt.lengthThrough(scan.system_messages, 0);
  return router::prewarmBody(text, scan.layout, {&prompt, prompt.cutAt(shared)}, {.slot = slot},
                             recipient_);
}

std::string Bodies::describeCost(const config::Endpoint& endpoint) const {
  const size_t with_prefix = 1 + kBurstSize;
  const size_t input = kFramingTokens + with_prefix * (prefix_tokens_ + kFramingTokens);
  const size_t output = greetingTokens() + with_prefix * kAnswerTokens;
  std::string text =
      fmt::format("{} requests for {}, of about {} input and at most {} output tokens",
                  1 + with_prefix, model_, input, output);
  if (const auto prices = endpoint.prices.find(model_)) {
    const auto usd = [](size_t tokens, int64_t price) {
      return static_cast<double>(tokens) * static_cast<double>(price) * 1e-12;
    };
    const int64_t dearest_input = std::max(prices->input, prices->cache_write.value_or(0));
    text += fmt::format(": USD {:.4f} if none is read from the cache",
                        usd(input, dearest_input) + usd(output, prices->output));
  }
  return text;
}

} // namespace warmgate::preflight
