#pragma once

#include <any>
#include <cstddef>
#include <optional>
#include <string_view>

#include "config/base/result.h"
#include "router/prefix/prompt.h"
#include "router/protocol/breakpoints.h"
#include "router/protocol/dialect.h"

namespace warmgate::router {

// What a client says of its own prompt, in `x-warmgate-prefix`.
struct PrefixHint {
  bool off = false;
  std::optional<size_t> messages;
  size_t bytes = 0;

  static Result<PrefixHint> parse(std::string_view header);
};

// Everything but the body that decides whose cache a call may use.
struct Scope {
  std::string_view model;         // As the endpoint will see it.
  Hash credential;                // The client's, if that goes upstream.
  Hash tenant;                    // Its key or its credential, unless the route is shared.
  bool hosted = false;            // The route can reach a hosted provider, which has breakpoints.
  bool prefers_provider = hosted; // Not only as a fallback. More settings split a provider's cache.
};

// A call's parsed body. It does not change once the router has seen it.
struct Request {
  // What owns this and its body. The router hands it back with the order for a pre-warm.
  std::any owner;
  Api api = Api::Chat;
  std::string_view body;
  ScannedBody scan;
  PrefixHint hint;
  std::string_view listed_path; // If it is not empty, only endpoints that list it can serve it.

  Hash caller;                  // Of the client's credential, if that goes upstream.
  std::optional<Prompt> prompt; // Absent if it is unreadable.
  size_t declared = 0;          // The part that `always` pre-warms.
  size_t shareable = 0;         // The part that may be waited for.

  std::vector<Breakpoint> breakpoints; // Only if the scope is hosted.

  const Dialect& dialect() const { return dialectOf(api); }
  bool streamsWithoutUsage() const {
    return scan.stream && dialect().streams_usage_on_request &&
           !scan.layout.usage_request.text.empty();
  }
  // Sets the fields from `caller` on.
  void readPrompt(const Scope& scope, const Hasher& hasher);
  // It needs a prompt.
  const Prompt& read() const { return *prompt; } // NOLINT(*-unchecked-optional-access)
  // The hash of a conversation up to its first answer, which all of its turns share. It needs a
  // prompt with messages.
  Hash opening() const;
  // Whether a pre-warm of it could be harmless and cheap anywhere.
  bool isWorthKeeping() const {
    return scan.layout.least_output <= 1 && !scan.has_effects &&
           !(scan.has_server_tools && scan.forces_tool);
  }
  // The position of the last breakpoint within the shareable part, or 0.
  size_t lastBreakpoint() const;
  bool canReadAt(size_t position) const;
  bool canAddMarker(size_t position) const;
};

// The name that the route's own endpoints are sent.
inline const std::string& upstreamModel(const config::Route& route, const Request& request) {
  return route.upstream_model.empty() ? request.scan.model : route.upstream_model;
}

} // namespace warmgate::router
