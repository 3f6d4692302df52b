#pragma once

#include <cstddef>
#include <optional>
#include <string_view>

#include "config/result.h"
#include "router/api/api.h"
#include "router/api/breakpoints.h"
#include "router/api/prompt.h"
#include "router/api/scan.h"

namespace warmgate::router {

// What a client says of its own prompt, in `x-warmgate-prefix`.
struct PrefixHint {
  bool off = false;
  std::optional<size_t> messages;
  size_t bytes = 0;

  static Result<PrefixHint> parse(std::string_view header);
};

// All beside the body that decides whose cache a call may use.
struct Scope {
  std::string_view model; // As the endpoint will see it.
  Hash credential;        // The client's, if that goes upstream.
  Hash tenant;            // Its key, unless keys share the route.
  bool hosted = false;    // The route has a hosted provider, whose cache more settings split.
};

// A call's body, read. The gateway extends it with what it needs to send the call or a pre-warm,
// and keeps `body` alive. It does not change once the router has seen it.
struct Request {
  Api api = Api::Chat;
  std::string_view body;
  ScannedBody scan;
  PrefixHint hint;
  bool may_carry_secret = false; // In a cookie or the query, which always go upstream.

  Hash caller;                  // Of the client's credential, if that goes upstream.
  std::optional<Prompt> prompt; // Absent if it is unreadable.
  size_t declared = 0;          // The part that `always` pre-warms.
  size_t shareable = 0;         // The part that may be waited for.

  std::vector<Breakpoint> breakpoints; // Only if the scope is hosted.

  // Sets the fields from `caller` on.
  void readPrompt(const Scope& scope, const Hasher& hasher);
  // It needs a prompt.
  const Prompt& read() const { return *prompt; } // NOLINT(*-unchecked-optional-access)
  // A pre-warm that must be allowed to think could also act, so it gets no server-side tools and
  // never the whole request.
  bool canPrewarm(size_t length) const {
    return scan.layout.least_output <= 1 || (!scan.has_server_tools && length < read().length());
  }
  // Each turn of a chain of stored responses has a prefix of its own, which is not used again.
  bool isWorthRenewing() const { return scan.layout.least_output <= 1 && scan.continues.empty(); }
  // The furthest within the shareable part, or 0.
  size_t lastBreakpoint() const;
  bool canReadAt(size_t position) const;
  bool canAddMarker(size_t position) const;
};

// The name that the route's own endpoints are sent.
inline const std::string& upstreamModel(const config::Route& route, const Request& request) {
  return route.upstream_model.empty() ? request.scan.model : route.upstream_model;
}

} // namespace warmgate::router
