#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string_view>

#include "config/engine_profile.h"

namespace warmgate::router {

// Each has a `Dialect`.
enum class Api : uint8_t {
  Chat,
  Completions,
  Responses,
  Messages,
  // These are routed, and not gated.
  OtherOpenAi,
  OtherAnthropic,
  Stored, // It concerns a stored response or conversation, and names no model.
};

struct Target {
  Api api = Api::Chat;
  std::string_view stored_id;  // A part of the path. Empty if it makes a conversation.
  bool must_be_listed = false; // It is no provider's inference path, so not all endpoints take it.
};

std::optional<Target> targetOf(std::string_view method, std::string_view path);
// For a body that came with no path. Its members tell, or else the provider that serves its model.
Api guessApi(std::string_view body,
             const std::function<std::optional<config::ApiFamily>(std::string_view)>& provider_of);

} // namespace warmgate::router
