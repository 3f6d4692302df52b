#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "config/config.h"
#include "journal/codes.h"

namespace warmgate::router {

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
  bool must_be_listed = false; // It is no inference path, so an endpoint's `paths` must have it.
};

std::optional<Target> targetOf(std::string_view method, std::string_view path);
std::string_view name(Api api);
std::string_view pathOf(Api gated);

inline bool isGated(Api api) {
  return api <= Api::Messages;
}

inline bool isAnthropic(Api api) {
  return api == Api::Messages || api == Api::OtherAnthropic;
}

// False only where that is known.
bool serves(config::EngineKind engine, Api api);

// Warmgate's own errors, in the API's shape: as a response's body, and as a stream's last event.
std::string errorBody(Api api, journal::Code code, std::string_view message);
std::string errorEvent(Api api, journal::Code code, std::string_view message, size_t events_before);

} // namespace warmgate::router
