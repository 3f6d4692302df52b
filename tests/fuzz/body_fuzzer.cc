// What is built from a body that the scanner takes is sound, and has the prompt that was meant.
#include "router/protocol/dialect.h"
#include "router/protocol/rewrite/rewrite.h"
#include "tests/fuzz/fuzzing.h"
#include "tests/router/requests.h"

namespace warmgate::fuzz {
namespace {

using namespace router; // NOLINT(google-build-using-namespace)

// The scope, which holds the model's name, is left out.
std::string textOf(const Prompt& prompt, size_t length) {
  std::string text;
  for (const Piece& piece : prompt.pieces()) {
    if (piece.start < length) {
      text += piece.divisible() ? std::string(piece.text().substr(0, length - piece.start))
                                : piece.digest.hex();
    }
  }
  return text;
}

void checkSplice(const OwnedRequest& request) {
  const Edits edits{
      "x", dialectOf(request.api).isGated() ? std::optional<size_t>(3) : std::nullopt, {}, true};
  TextStore store;
  std::string edited;
  for (const std::string_view slice : splice(request.body, request.scan.layout, edits, store)) {
    edited += slice;
  }
  const auto again = tryRead(edited, request.api);
  require(again && (*again)->scan.model == "x", "a spliced body is sound");
  require(!request.prompt || !request.scan.layout.attribution.empty() ||
              textOf((*again)->read(), SIZE_MAX) == textOf(request.read(), SIZE_MAX),
          "a splice leaves the prompt alone");
}

void checkMarker(const OwnedRequest& request, size_t position) {
  const BodyLayout& layout = request.scan.layout;
  if (!canAddMarker(position, request.read(), layout)) {
    return;
  }
  const Edits edits{.mark = Prefix{&request.read(), position}};
  TextStore store;
  std::string follower;
  for (const std::string_view slice : splice(request.body, layout, edits, store)) {
    follower += slice;
  }
  const Recipient recipient{config::EngineKind::OpenAi, {.at_breakpoints = true}};
  for (const std::string& body :
       {follower, prewarmBody(request.body, layout, *edits.mark, edits, recipient)}) {
    const auto marked = tryRead(body, request.api);
    require(marked && (*marked)->prompt, "a marked body is sound");
    require(textOf((*marked)->read(), SIZE_MAX).starts_with(textOf(request.read(), position)),
            "a marker leaves the prefix alone");
  }
}

void checkPrewarm(const OwnedRequest& request, size_t wanted) {
  const size_t length = request.read().cutAt(wanted);
  require(length <= wanted, "a cut never lengthens");
  if (length == 0) {
    return;
  }
  checkMarker(request, length);
  checkMarker(request, placeForMarker(length, request.read(), request.scan.layout));
  const auto prewarm = tryRead(
      prewarmBody(request.body, request.scan.layout, {&request.read(), length}, {}), request.api);
  require(prewarm && (*prewarm)->prompt && !(*prewarm)->scan.stream, "a pre-warm is sound");
  // A message of which only the role is shared is left out.
  const Piece& last = request.read().pieceAt(length - 1);
  const size_t kept = last.kind == Piece::Kind::MessageStart ? last.start : length;
  require(textOf((*prewarm)->read(), SIZE_MAX).starts_with(textOf(request.read(), kept)),
          "a pre-warm starts with its prefix");
}

} // namespace

void testOne(std::string_view input) {
  std::ignore = scanForm("multipart/form-data; boundary=b", input);
  for (const Api api :
       {Api::Chat, Api::Completions, Api::Responses, Api::Messages, Api::OtherOpenAi}) {
    const auto request = tryRead(input, api);
    if (!request) {
      require(!request.error().empty(), "an error has a cause");
      continue;
    }
    if (!(*request)->scan.model.empty()) {
      checkSplice(**request);
    }
    if ((*request)->prompt) {
      const size_t length = (*request)->read().length();
      const BodyLayout& layout = (*request)->scan.layout;
      const auto breakpoints = breakpointsOf((*request)->read(), layout);
      for (const Piece& piece : (*request)->read().pieces()) {
        require(canReadAt(piece.end(), (*request)->read(), layout, breakpoints) ||
                    breakpoints.empty() || piece.end() != breakpoints.back().position,
                "a breakpoint can be read");
      }
      for (const size_t wanted : {length, length / 2, length - length % (input.size() % 7 + 1)}) {
        checkPrewarm(**request, wanted);
      }
    }
  }
}

} // namespace warmgate::fuzz
