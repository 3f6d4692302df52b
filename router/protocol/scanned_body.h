#pragma once

#include <algorithm>
#include <optional>
#include <string>
#include <vector>

#include "router/prefix/json_text.h"
#include "router/prefix/prompt.h"
#include "router/protocol/api.h"

namespace warmgate::router {

constexpr size_t kMaxModelBytes = 512;
constexpr size_t kMaxOtherModels = 64;
constexpr size_t kMaxSequences = 65'536;

struct MessageLayout {
  enum class Speaker : uint8_t { System, User, Assistant, Tool };

  Span whole;
  Span content;
  Speaker speaker = Speaker::Assistant;
};

// The edit that makes a stream report its usage.
struct UsageRequest {
  Span span;
  std::string_view text; // Empty if the client asks for it itself, or its options are unreadable.
};

// Where the parts of a body lie, and what else it takes to build requests from it.
struct BodyLayout {
  Api api = Api::Chat;
  bool is_form = false; // It is multipart, not JSON.
  Span model;           // Its value.
  Span id_slot;         // Its value; empty if there is none.
  Span cache_salt;      // The same.
  Span tools;           // The same.
  size_t closing_brace = 0;
  std::vector<Span> settings; // The members that a pre-warm keeps as they are.
  Span metadata;              // Members that it keeps only sometimes.
  Span cache_setting;
  std::vector<Span> steering; // The members that a client with a key may not pass to an engine.
  Span attribution;           // A leading system block that differs on each call, with its comma.
  UsageRequest usage_request;

  std::vector<MessageLayout> messages;
  bool has_preamble = false; // The first of `messages` is the member `system` or `instructions`.
  bool bare_input = false;   // The last is a string, which stands for a list of one message.

  bool stores = false;                   // The endpoint keeps the response, under its id.
  bool limits_completion_tokens = false; // It says `max_completion_tokens`.
  bool wants_json_object = false;
  size_t least_output = 0; // The lowest limit that its settings allow at Anthropic.
  size_t markers = 0;      // Including the automatic one.
  CacheControl automatic_marker = CacheControl::None; // Added by the provider, at the end.
  CacheControl least_lifetime = CacheControl::Usual;  // For all of its markers.
};

// The id of stored state that a request uses.
struct Reference {
  std::string id;
  bool may_be_unstored = false; // The item may stand for itself, so it needs no known owner.
};

// What one pass over a body finds. It borrows from the body.
struct ScannedBody {
  std::string model;
  bool stream = false;
  std::optional<size_t> max_output_tokens;
  size_t choices = 1;
  size_t most_choices = 1; // Also those that are generated and not returned.
  size_t prompts = 1;
  bool skips_cache = false;   // It tells llama-server to compute its whole prompt.
  bool bypasses_gate = false; // A pre-warm would have effects, or its answer proves no warmth.
  bool has_server_tools = false;
  bool forces_tool = false;
  bool has_effects = false;     // A pre-warm of it would have side effects.
  bool has_unknown_key = false; // An unknown member might have side effects.

  std::vector<Reference> references;
  std::vector<std::string> file_ids; // Only those that a server-side tool could have made.
  // Models that it asks to run beside `model`. An empty name means one that cannot be identified.
  std::vector<std::string> other_models;
  bool is_background = false;

  bool readable = true; // If not, there are no pieces and the call passes ungated.
  std::vector<Piece> pieces;
  std::vector<Hash> blocks;   // Of those pieces that have a `first_block`.
  Hash options;               // Of the settings that change how the prompt is rendered or cached.
  Hash hosted_options;        // Of those that split only a hosted provider's cache.
  Hash tool_choice;           // At Anthropic it splits what comes after the system text.
  size_t system_messages = 0; // How many lead the conversation.

  BodyLayout layout;
  TextStore store;
  std::vector<std::shared_ptr<std::vector<LazyText>>> lazy_texts;

  // How many answers an endpoint generates for it.
  size_t sequences() const {
    return std::min(most_choices, kMaxSequences) * std::min(prompts, kMaxSequences);
  }
  void addOtherModel(std::string_view name) {
    if (other_models.size() <= kMaxOtherModels) {
      const bool fits = other_models.size() < kMaxOtherModels && name.size() <= kMaxModelBytes;
      other_models.emplace_back(fits ? name : "");
    }
  }
};

} // namespace warmgate::router
