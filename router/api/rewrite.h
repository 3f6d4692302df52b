#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "router/api/prompt.h"
#include "router/api/scan.h"

// Upstream bodies that are made from a client's.
namespace warmgate::router {

struct Edits {
  std::string_view model; // Empty keeps the client's.
  std::optional<size_t> slot;

  bool empty() const { return model.empty() && !slot; }
};

// The body with only the edited parts changed, as slices of it and of text added to `store`.
std::vector<std::string_view> splice(std::string_view body, const BodyLayout& layout,
                                     const Edits& edits, TextStore& store);

// An unstreamed request for `prefix` of this body's prompt and one token of output. The prefix
// must end where `Prompt::cutAt` allows.
std::string prewarmBody(Api api, std::string_view body, const BodyLayout& layout, Prefix prefix,
                        const Edits& edits);

} // namespace warmgate::router
