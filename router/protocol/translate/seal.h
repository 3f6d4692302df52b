#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace warmgate::router::translation {

// What an endpoint needs back along with its model's reasoning. A client carries it as an opaque
// signature, so that the gateway keeps nothing between turns.
struct Seal {
  enum class Kind : uint8_t {
    None,
    ReasoningField, // A chat engine called it `reasoning`, and not `reasoning_content`.
    Signature,      // Anthropic's, and the next.
    Redacted,
    Encrypted, // OpenAI's.
  };

  // Every seal that Warmgate has wrapped starts with this.
  static constexpr std::string_view kMark = "warmgate-seal:";

  // Text that was not wrapped is of the kind that the client's own API has.
  static Seal unwrap(std::string_view text, Kind otherwise);
  std::string wrapped() const;

  Kind kind = Kind::None;
  std::string value;
};

} // namespace warmgate::router::translation
