#include "router/protocol/request.h"

#include <algorithm>
#include <charconv>
#include <cstdint>

namespace warmgate::router {

Result<PrefixHint> PrefixHint::parse(std::string_view header) {
  if (header == "off") {
    return PrefixHint{.off = true};
  }
  uint32_t messages = 0;
  uint32_t bytes = 0;
  auto read = std::from_chars(header.begin(), header.end(), messages);
  if (read.ec == std::errc() && read.ptr != header.end() && *read.ptr == '+') {
    read = std::from_chars(read.ptr + 1, header.end(), bytes);
  }
  if (read.ec != std::errc() || read.ptr != header.end()) {
    return fail("x-warmgate-prefix must be N (messages), N+BYTES or off");
  }
  return PrefixHint{.messages = messages, .bytes = bytes};
}

void Request::readPrompt(const Scope& scope, const Hasher& hasher) {
  caller = scope.credential;
  if (!scan.readable || scan.bypasses_gate || !dialect().isGated()) {
    return;
  }
  const size_t preamble = scan.layout.has_preamble ? 1 : 0;
  Hash root = hasher.chain(hasher.chain(hasher.of(scope.model), scope.credential), scope.tenant);
  root = hasher.chain(root, scan.options, static_cast<uint64_t>(api));
  if (scope.prefers_provider) {
    root = hasher.chain(root, scan.hosted_options);
    const auto first_turn = std::ranges::find_if(scan.pieces, [preamble](const Piece& piece) {
      return piece.kind == Piece::Kind::MessageStart && piece.message == preamble;
    });
    if (first_turn != scan.pieces.end()) {
      first_turn->digest = hasher.chain(first_turn->digest, scan.tool_choice);
    }
  }
  const Prompt& whole = prompt.emplace(std::move(scan.pieces), root, hasher, scan.blocks);
  declared = whole.lengthThrough(hint.messages ? preamble + *hint.messages : scan.system_messages,
                                 hint.bytes);
  declared = hint.messages || scan.references.empty() ? declared : 0;
  shareable = hint.messages ? declared : whole.length();
  if (scope.hosted) {
    breakpoints = breakpointsOf(whole, scan.layout);
  }
}

Hash Request::opening() const {
  const Piece* asker = nullptr;
  const auto answer = std::ranges::find_if(read().pieces(), [&](const Piece& piece) {
    if (piece.message < scan.system_messages || piece.kind != Piece::Kind::MessageStart) {
      return piece.kind == Piece::Kind::ToolCalls;
    }
    asker = asker != nullptr ? asker : &piece;
    return piece.digest != asker->digest;
  });
  const size_t length = answer != read().pieces().end() ? answer->start : read().length();
  return read().fingerprint()->lastBlockWithin(length).hash;
}

size_t Request::lastBreakpoint() const {
  size_t last = 0;
  for (const Breakpoint& breakpoint : breakpoints) {
    last = breakpoint.position <= shareable ? std::max(last, breakpoint.position) : last;
  }
  return last;
}

bool Request::canReadAt(size_t position) const {
  return prompt && router::canReadAt(position, *prompt, scan.layout, breakpoints);
}

bool Request::canAddMarker(size_t position) const {
  return prompt && router::canAddMarker(position, *prompt, scan.layout);
}

} // namespace warmgate::router
