#pragma once

#include <array>
#include <span>
#include <string>

#include "journal/codes.h"
#include "router/protocol/provider.h"
#include "router/protocol/reply.h"
#include "router/protocol/scanned_body.h"

namespace warmgate::router {

// The differences between APIs that are plain data.
struct DialectTraits {
  Api api = Api::OtherOpenAi;
  config::ApiFamily family = config::ApiFamily::OpenAi;
  std::string_view name = "other"; // For the journal.

  // The rest is for the APIs that are gated.
  std::string_view path;
  std::string_view prompt_key;                // The top-level member that holds the prompt.
  std::array<std::string_view, 4> own_keys{}; // Members that mean something in this API alone.
  std::string_view marker_key = "prompt_cache_breakpoint";
  std::string_view text_part_type = "text";
  std::string_view ping = ": keep-alive\n\n"; // What its clients skip in a stream.
  bool has_messages = false;
  bool has_items = false; // Its messages are typed items, which may refer to stored ones.
  bool stores_by_default = false;
  bool metadata_needs_store = false;
  bool streams_usage_on_request = false;
  bool has_typed_events = false; // `type` names the kind of an event, and not that of an error.
  bool always_counts_cache_hits = false; // Whatever the engine's flags.
  bool hides_reasoning = false;          // OpenAI streams nothing in it while a model reasons.
  bool has_always_handed_off = false;    // Engines took up hand-offs in the other APIs later.
  bool can_pin_slot = true;              // Every build of llama-server heeds `id_slot` in it.

  bool isGated() const { return !path.empty(); }
  bool isAnthropic() const { return family == config::ApiFamily::Anthropic; }
};

// How one API's requests are scanned and pre-warmed, its replies read, and its errors shaped.
class Dialect : public DialectTraits {
public:
  explicit Dialect(const DialectTraits& traits) : DialectTraits(traits) {}
  virtual ~Dialect() = default;

  // The lowest limit on output that the API accepts in a request with this member.
  virtual size_t leastOutputWith(std::string_view /*key*/, std::string_view /*flattened*/) const {
    return 0;
  }

  // Whether the provider's automatic cache marker can stand at the end of this piece.
  virtual bool takesAutomaticMarker(const Piece& piece, const BodyLayout& layout) const = 0;
  // Whether the provider, from a breakpoint, looks for an entry that ends where `piece` starts.
  virtual bool looksBackTo(const Piece& piece, size_t breakpoint, const Prompt& prompt,
                           const BodyLayout& layout) const = 0;
  // The member that marks the end of `prefix`, after a comma.
  virtual std::string_view markerMember(const BodyLayout& layout, Prefix prefix) const = 0;

  // The most tokens that a pre-warm could generate, and the members that set that limit.
  virtual size_t prewarmOutputTokens(const BodyLayout& layout, const Recipient& to) const = 0;
  virtual std::string prewarmOutputLimit(const BodyLayout& layout, const Recipient& to) const = 0;
  // A pre-warm's top-level cache setting, for a model that caches only at breakpoints.
  virtual std::string prewarmCacheSetting(std::string_view body, const BodyLayout& layout,
                                          bool is_automatic) const = 0;
  // Whether this path in a message holds the id of a tool call, in the call or in its result.
  virtual bool isToolCallId(std::string_view field_path) const = 0;
  virtual std::string toolResult(std::string_view id, bool is_custom_tool) const = 0;

  // Reads a reply's field that only this API has, and strips the API's wrapper from the path.
  virtual void readField(std::string_view& /*field_path*/, std::string_view /*text*/,
                         ReplyPart& /*part*/) const {}
  // The stream's fast path: whether an event surely has output and nothing else.
  virtual bool isPlainDelta(std::string_view data) const = 0;

  // Warmgate's own errors: as a response's body, and as a stream's last event.
  virtual std::string errorBody(journal::Code code, std::string_view message) const = 0;
  virtual std::string errorEvent(journal::Code code, std::string_view message,
                                 size_t events_before) const = 0;
};

// In the order of the enum.
std::span<const Dialect* const> dialects();

inline const Dialect& dialectOf(Api api) {
  return *dialects()[static_cast<size_t>(api)];
}

} // namespace warmgate::router
