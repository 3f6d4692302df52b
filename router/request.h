#pragma once

#include <cstddef>
#include <optional>
#include <string_view>

#include "config/result.h"
#include "router/api/api.h"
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

// A call's body, read. The gateway extends it with what it needs to send the call or a pre-warm,
// and keeps `body` alive. It does not change once the router has seen it.
struct Request {
  Api api = Api::Chat;
  std::string_view body;
  ScannedBody scan;
  PrefixHint hint;

  Hash caller;                  // Of the client's credential, if that goes upstream.
  std::optional<Prompt> prompt; // Absent if it is unreadable.
  size_t declared = 0;          // The part that `always` pre-warms.
  size_t shareable = 0;         // The part that may be waited for.

  // Sets the four fields above. `credential` is the client's, if it goes upstream.
  void readPrompt(std::string_view upstream_model, Hash credential, const Hasher& hasher);
};

} // namespace warmgate::router
