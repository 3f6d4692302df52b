// Whatever the memo has seen, a scan with it finds just what a whole scan finds.
//
// An input is a body's start and then several endings, with a bar before each. A tilde stands for
// a long run of text, so that a short input spans the memo's chunks.
#include "router/protocol/scan/scan_memo.h"
#include "tests/fuzz/fuzzing.h"
#include "tests/router/described_scan.h"

namespace warmgate::fuzz {
namespace {

std::vector<std::string> partsOf(std::string_view input) {
  constexpr size_t kRunBytes = 700;
  constexpr size_t kMostParts = 5;
  constexpr size_t kLongestPart = 16 * kKiB;
  std::vector<std::string> parts(1);
  for (const char c : input) {
    if (c == '|' && parts.size() < kMostParts) {
      parts.emplace_back();
    } else {
      const bool is_run = c == '~' && parts.back().size() < kLongestPart;
      parts.back().append(is_run ? kRunBytes : 1, c);
    }
  }
  return parts;
}

} // namespace

void testOne(std::string_view input) {
  using namespace router; // NOLINT(google-build-using-namespace)
  const std::vector<std::string> parts = partsOf(input);
  ScanMemo memo;
  for (const Api api : {Api::Chat, Api::Messages, Api::Responses}) {
    for (const std::string& ending : std::span(parts).subspan(1)) {
      const std::string padded = parts[0] + ending + std::string(kScanPadding, '\0');
      const std::string_view body(padded.data(), padded.size() - kScanPadding);
      const std::string whole = described(scanBody(api, body, testHasher()));
      // It notes the start, then its chunks, keeps a checkpoint, keeps the tools, and uses both.
      for (int time = 0; time < (&ending == &parts[1] ? 5 : 2); ++time) {
        require(described(scanBody(api, body, testHasher(), memo, {})) == whole,
                "the memo changes no result");
      }
    }
  }
}

} // namespace warmgate::fuzz
