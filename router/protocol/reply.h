#pragma once

#include <string>
#include <string_view>

#include "config/base/units.h"
#include "journal/format/records.h"
#include "router/protocol/api.h"

namespace warmgate::router {

// Tokens, and the time that the engine says it spent on them.
struct Work {
  int64_t tokens = 0;
  Duration took{};
};

// What an endpoint's reply has shown so far.
struct Reply {
  Api api = Api::Chat;
  bool has_output = false; // Text, reasoning, a tool call or a token id; not a bare role.
  bool has_begun = false;  // It has output, or has said in another way that its prefill is done.
  size_t finished = 0;     // Choices that have their finish reason.
  bool done = false;       // The stream's last event has come.
  bool is_error = false;
  std::string error_code; // Kept only if it looks like a code, so that it cannot carry a message.
  std::string id;
  std::vector<std::string> item_ids;      // Of the items of a response or a conversation.
  std::vector<std::string> tool_made_ids; // Of containers and files that server-side tools made.
  std::vector<std::string> sealed_ids;    // Of `encrypted_content`, which one account can open.
  journal::Cost cost;
  Work prefill;
  Work decode;
  int64_t deltas = 0;      // The events that had output.
  size_t output_bytes = 0; // Of an unstreamed reply's text.
  bool is_streamed = false;
  bool has_data = false; // Some event has come before the last.

  // As reported, or else as its events suggest.
  int64_t outputTokens() const { return cost.usage.output_tokens.value_or(deltas); }
  // Whether its usage covers all that the endpoint did.
  bool hasWholeUsage() const {
    return cost.usage.input_tokens > 0 && cost.usage.output_tokens &&
           (!is_streamed || ((done || finished > 0) && !is_error) ||
            cost.usage.output_tokens >= deltas);
  }

  void observeBody(std::string_view json);
  // The data of one stream event. An ordinary delta after the first is not parsed.
  void observeEvent(std::string_view data);
  // Reads an event's first line only. That is for a stored response's events, and for one that is
  // too long to parse, such as a last event that repeats the whole response.
  void observeEventName(std::string_view raw);
  // Whether a stream that ends here has lost nothing.
  bool isWhole(size_t choices) const;
};

// One body or event of a reply, while it is being read.
struct ReplyPart {
  Reply& reply;
  bool has_output = false;

  void addOutput(std::string_view text) {
    has_output |= !text.empty();
    reply.output_bytes += text.size();
  }
  void noteStopReason(std::string_view reason);
};

// A delta's type comes first in its event, or soon after.
constexpr size_t kEventTypeWithinBytes = 64;

// Adds an id to a bounded list, once.
void addId(std::vector<std::string>& ids, std::string_view id);
// Whether the key appears with a value other than null, found without parsing. Quotes inside a
// string are escaped, so the model's own text cannot fake one.
bool hasMember(std::string_view json, std::string_view quoted_key);

// As `Reply::sealed_ids`, for the last in a request's body. Empty if it has none.
std::string lastSealedId(std::string_view body);

// Whether a stream event is the one that `include_usage` adds: usage, and no choice.
bool isUsageOnly(std::string_view data);

} // namespace warmgate::router
