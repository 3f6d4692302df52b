#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "router/protocol/api.h"

namespace warmgate::router {

// Codex and OpenAI's SDKs tell an overflow by this.
constexpr std::string_view kOverflowCode = "context_length_exceeded";

// An endpoint's error, in whichever of the usual shapes, and the forms that clients act on.
struct EndpointError {
  // From a body, or the data of an event. `status` is 200 for an event.
  static EndpointError parse(int status, std::string_view json);

  bool isOverflow() const;
  // The stream's last events.
  std::string asEvents(Api api, size_t events_before) const;
  // If the prompt has overflowed the context, and a client of this API would not see that from the
  // error as it is, the body from which it would.
  std::optional<std::string> asOverflow(Api api) const;

  int status = 0;
  std::string message;
  std::string code;
  bool has_message = false; // If not, `message` is ours.
};

} // namespace warmgate::router
