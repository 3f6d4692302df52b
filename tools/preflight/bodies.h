#pragma once

#include <optional>
#include <string>

#include "router/protocol/rewrite/rewrite.h"

namespace warmgate::preflight {

// The requests that test one model at one endpoint. Their prefix is new, so no cache has it.
class Bodies {
public:
  static constexpr size_t kBurstSize = 4;

  Bodies(const config::Endpoint& endpoint, config::EngineKind engine, const config::Route& route,
         std::string model);

  router::Api api() const { return api_; }
  // Switches from chat to completions, for a model without a chat template. False if it cannot.
  bool fallBackToCompletions();

  // A short streamed call.
  std::string greeting() const;
  // What the gateway would send before a burst.
  std::string prewarm(std::optional<size_t> slot) const;
  std::string sharer(size_t number, std::optional<size_t> slot) const;

  // Says how many requests there are, and what they cost if nothing is cached.
  std::string describeCost(const config::Endpoint& endpoint) const;

private:
  std::string body(std::string_view prefix, std::string_view question, size_t output_tokens,
                   std::string_view more) const;
  size_t greetingTokens() const;

  router::Recipient recipient_;
  router::Api api_;
  std::string model_;
  size_t prefix_tokens_;
  std::string prefix_;
};

} // namespace warmgate::preflight
