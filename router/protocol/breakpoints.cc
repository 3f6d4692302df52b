#include "router/protocol/breakpoints.h"

#include <algorithm>
#include <ranges>

#include "router/protocol/dialect.h"

namespace warmgate::router {
namespace {

constexpr size_t kNone = std::string_view::npos;
constexpr size_t kMaxBreakpoints = 4;
constexpr size_t kMaxPiecesBack = 8;
constexpr size_t kLineSearchBytes = 1024;
constexpr size_t kMarginBytes = 128;

// Anthropic refuses a text block of white space.
bool isBlank(std::string_view canonical) {
  while (canonical.starts_with(' ') || canonical.starts_with("\\n") ||
         canonical.starts_with("\\r") || canonical.starts_with("\\t")) {
    canonical.remove_prefix(canonical.front() == ' ' ? 1 : 2);
  }
  return canonical.empty();
}

// Two questions often begin alike by chance, and a third that does not could read nothing. So the
// text is split where its shared part seems to end: at a paragraph, a line, or some words back.
size_t splitWithin(std::string_view shared) {
  const size_t from = shared.size() - std::min(shared.size(), kLineSearchBytes);
  for (const std::string_view gap : {"\\n\\n", "\\n"}) {
    if (const size_t at = shared.substr(from).rfind(gap); at != kNone) {
      return from + at + gap.size();
    }
  }
  const size_t latest = shared.size() - std::min(shared.size(), kMarginBytes);
  const size_t space = shared.rfind(' ', latest);
  return space != kNone && space >= from ? space + 1 : wholeCharacters(shared, latest);
}

} // namespace

std::optional<size_t> automaticBreakpoint(const Prompt& prompt, const BodyLayout& layout) {
  if (layout.automatic_marker == CacheControl::None || layout.messages.empty()) {
    return std::nullopt;
  }
  for (const Piece& piece : std::views::reverse(prompt.pieces())) {
    if (dialectOf(layout.api).takesAutomaticMarker(piece, layout)) {
      return piece.kind != Piece::Kind::MessageStart ? std::optional(piece.end()) : std::nullopt;
    }
  }
  return std::nullopt;
}

std::vector<Breakpoint> breakpointsOf(const Prompt& prompt, const BodyLayout& layout) {
  std::vector<Breakpoint> found;
  const std::optional<size_t> automatic = automaticBreakpoint(prompt, layout);
  for (const Piece& piece : std::views::reverse(prompt.pieces())) {
    const CacheControl marker = std::max(
        piece.marker, piece.end() == automatic ? layout.automatic_marker : CacheControl::None);
    if (marker != CacheControl::None && found.size() < kMaxBreakpoints) {
      found.insert(found.begin(), {piece.end(), std::max(marker, layout.least_lifetime)});
    }
  }
  return found;
}

bool canReadAt(size_t position, const Prompt& prompt, const BodyLayout& layout,
               const std::vector<Breakpoint>& breakpoints) {
  const auto next = std::ranges::lower_bound(breakpoints, position, {}, &Breakpoint::position);
  if (next == breakpoints.end() || next->position == position) {
    return next != breakpoints.end();
  }
  const Piece& piece = prompt.pieceAt(position);
  return piece.start == position &&
         dialectOf(layout.api).looksBackTo(piece, next->position, prompt, layout);
}

bool canAddMarker(size_t position, const Prompt& prompt, const BodyLayout& layout) {
  if (position == 0 || position > prompt.length()) {
    return false;
  }
  const Piece& piece = prompt.pieceAt(position - 1);
  if (position == piece.end() && piece.marker != CacheControl::None) {
    return true;
  }
  if (!piece.markable || layout.markers >= kMaxBreakpoints) {
    return false;
  }
  const size_t offset = position - piece.start;
  if (position == piece.end()) {
    return !piece.has_marker_key;
  }
  return piece.kind == Piece::Kind::Text && !isBlank(piece.text().substr(0, offset)) &&
         !isBlank(piece.text().substr(offset));
}

size_t placeForMarker(size_t shared, const Prompt& prompt, const BodyLayout& layout) {
  size_t end = prompt.cutAt(shared);
  for (size_t tried = 0; end > 0 && tried < kMaxPiecesBack; ++tried) {
    const Piece& piece = prompt.pieceAt(end - 1);
    const size_t offset =
        end == piece.end() ? piece.length : splitWithin(piece.text().substr(0, end - piece.start));
    // A few bytes are not worth changing the shape of a message for.
    if ((offset == piece.length || offset > kBlockBytes) &&
        canAddMarker(piece.start + offset, prompt, layout)) {
      return piece.start + offset;
    }
    end = piece.start;
  }
  return 0;
}

} // namespace warmgate::router
