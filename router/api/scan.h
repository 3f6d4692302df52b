#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "config/result.h"
#include "router/api/api.h"
#include "router/api/json_text.h"
#include "router/api/prompt.h"

namespace warmgate::router {

// A body to be scanned is followed by this many zero bytes.
constexpr size_t kScanPadding = 64;

struct MessageLayout {
  Span whole;
  Span content;
  bool from_user = false;
};

// Where the parts of a body lie, for building requests from it.
struct BodyLayout {
  Span model;   // Its value.
  Span id_slot; // Its value; empty if there is none.
  size_t closing_brace = 0;
  std::vector<Span> settings; // The members that a pre-warm keeps as they are.
  std::vector<MessageLayout> messages;
  bool limits_completion_tokens = false; // It says `max_completion_tokens`.
};

// What one pass over a body finds. It borrows from the body.
struct ScannedBody {
  std::string model;
  bool stream = false;
  std::optional<size_t> max_output_tokens;
  size_t choices = 1;
  bool skips_cache = false;       // It tells llama-server to compute its whole prompt.
  bool several_sequences = false; // Several choices, or a batch of prompts.

  bool readable = true; // If not, there are no pieces and the call passes ungated.
  std::vector<Piece> pieces;
  Hash options;               // Of the settings that change how the prompt is rendered or cached.
  size_t system_messages = 0; // How many lead the conversation.

  BodyLayout layout;
  TextStore store;
};

// Checks the body's whole structure and builds no tree. The error names the cause, for the client.
Result<ScannedBody> scanBody(Api api, std::string_view body, const Hasher& hasher);

} // namespace warmgate::router
