#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "router/prefix/prompt.h"
#include "router/protocol/provider.h"
#include "router/protocol/rewrite/leg.h"
#include "router/protocol/scan/scan.h"

// Upstream bodies that are made from a client's.
namespace warmgate::router {

struct Edits {
  std::string_view model; // Empty keeps the client's.
  std::optional<size_t> slot;
  std::optional<Prefix> mark; // A cache marker goes at its end, where `canAddMarker` allows one.
  bool strips_attribution = false;
  bool asks_usage = false;
  bool drops_steering = false;
  bool folds_system_turns = false; // Those after the leading ones become the user's.
  bool drops_own_seals = false;
  const Leg* leg = nullptr;
  std::string_view cache_salt; // As JSON, in place of any of the client's.

  bool empty() const {
    return model.empty() && !slot && !mark && !strips_attribution && !asks_usage &&
           !drops_steering && !folds_system_turns && !drops_own_seals && leg == nullptr &&
           cache_salt.empty();
  }
};

// The body with only the edited parts changed, as slices of it, of its prompt, and of text added
// to `store`.
std::vector<std::string_view> splice(std::string_view body, const BodyLayout& layout,
                                     const Edits& edits, TextStore& store);

// For a body of our own making, and edits that need no layout.
std::string edited(std::string body, const Edits& edits);

// An unstreamed request for `prefix` of this body's prompt, and the least output that the
// recipient allows. The prefix must end where `Prompt::cutAt` allows.
std::string prewarmBody(std::string_view body, const BodyLayout& layout, Prefix prefix,
                        const Edits& edits, const Recipient& recipient = {});

} // namespace warmgate::router
