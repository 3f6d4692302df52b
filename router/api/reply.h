#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "config/units.h"
#include "journal/records.h"

namespace warmgate::router {

// Tokens, and the time that the engine says it spent on them.
struct Work {
  int64_t tokens = 0;
  Duration took{};
};

// What an endpoint's reply has shown so far.
struct Reply {
  bool has_output = false; // Text, reasoning, a tool call or a token id; not a bare role.
  size_t finished = 0;     // Choices that have their finish reason.
  bool done = false;       // `[DONE]` has come.
  bool is_error = false;
  std::string error_code; // Kept only if it looks like a code, so that it cannot carry a message.
  std::string id;
  journal::Cost cost;
  Work prefill;
  Work decode;

  void observeBody(std::string_view json);
  // The data of one stream event. An ordinary delta after the first is not parsed.
  void observeEvent(std::string_view data);
};

} // namespace warmgate::router
