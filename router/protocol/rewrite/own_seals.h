#pragma once

#include <string_view>
#include <vector>

#include "router/prefix/prompt.h"

// Reasoning that a client got from a translated reply. An endpoint of the client's own API would
// refuse the whole request for its seal.
namespace warmgate::router {

// Quick, and may be wrong only by saying true.
bool mayHaveOwnSeals(std::string_view body);
// The blocks and items that have one, or their message if it has nothing else. In chat, the
// members that hold the reasoning.
std::vector<Span> findOwnSeals(std::string_view body);

} // namespace warmgate::router
