#pragma once

#include <string_view>

namespace warmgate::router {

// Claude Code starts its system text with a block of one line for Anthropic's billing, which
// differs by call. `line_end` is as the text spells it, escaped or not.
inline bool isAttribution(std::string_view text, std::string_view line_end) {
  return text.starts_with("x-anthropic-billing-header:") &&
         text.substr(0, text.find(line_end)).size() + line_end.size() >= text.size();
}

} // namespace warmgate::router
