// What simdjson is given to parse: all of a body, or only what follows a checkpoint.
#include "router/protocol/scan/scan.h"

#include <algorithm>

#include <fmt/core.h>

#include "config/base/units.h"
#include "router/protocol/dialect.h"
#include "router/protocol/scan/body_scanner.h"
#include "router/protocol/scan/checkpoint.h"

namespace warmgate::router {
namespace {

using simdjson::ondemand::parser;

static_assert(kScanPadding >= simdjson::SIMDJSON_PADDING);

// A parser's buffers grow to several times its largest body, so a huge one is not kept.
constexpr size_t kKeptParserCapacity = 4 * kMiB;
// To resume, the rest of the body is copied, which pays only if enough is skipped.
constexpr size_t kMostCopiedForEachSkipped = 8;

parser& reusedParser() {
  thread_local parser reused;
  return reused;
}

std::string describe(simdjson::error_code error) {
  switch (error) {
  case simdjson::EMPTY:
    return "the body is empty; it must be a JSON object";
  case simdjson::UNCLOSED_STRING:
    return "broken JSON: a string is never closed";
  case simdjson::UNESCAPED_CHARS:
    return "broken JSON: a string holds a raw line break or another control character";
  default:
    return fmt::format("broken JSON: {}", simdjson::error_message(error));
  }
}

// A copy in which every offset is the same, and which simdjson will take.
std::string withAsciiOnly(std::string_view body, size_t from) {
  std::string copy(body);
  std::replace_if(
      copy.begin() + static_cast<ptrdiff_t>(from), copy.end(),
      [](char c) { return static_cast<uint8_t>(c) >= 0x80; }, '?');
  return copy.append(kScanPadding, '\0');
}

bool scanRest(Api api, std::string_view body, const Hasher& hasher, const MemoUse& memo,
              ScannedBody& scanned) {
  thread_local TextBuffer copy;
  copy.clear();
  copy.append(R"({"":[{})", body.substr(memo.recall.checkpoint->cut().offset));
  std::fill_n(copy.extend(kScanPadding), kScanPadding, '\0');
  const std::string_view parsed = copy.view().substr(0, copy.size() - kScanPadding);
  simdjson::ondemand::document document;
  if (reusedParser().iterate(parsed, copy.size()).get(document) != simdjson::SUCCESS) {
    return false;
  }
  JsonWalker json({body, parsed}, document, scanned.store, dialectOf(api).marker_key);
  return scanMembers(api, json, hasher, memo, scanned);
}

Result<ScannedBody, ScanError> scanWith(Api api, std::string_view body, const Hasher& hasher,
                                        MemoUse memo) {
  Result<ScannedBody, ScanError> scanned;
  if (memo.resumes) {
    if (scanRest(api, body, hasher, memo, *scanned)) {
      return scanned;
    }
    // The resumed scan failed. A full scan follows, so that errors are always reported the same
    // way.
    *scanned = {};
    memo = {};
  }
  const auto scan = [&](JsonWalker& json) {
    return scanMembers(api, json, hasher, memo, *scanned);
  };
  if (ScanError failure;
      !walkWhole(body, dialectOf(api).marker_key, *scanned, failure, std::cref(scan))) {
    scanned = fail(std::move(failure));
  }
  return scanned;
}

} // namespace

bool walkWhole(std::string_view body, std::string_view marker_key, ScannedBody& scanned,
               ScanError& failure, const std::function<bool(JsonWalker&)>& walk) {
  constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";
  const size_t start = body.starts_with(kByteOrderMark) ? kByteOrderMark.size() : 0;
  std::optional<parser> single_use;
  parser& chosen = body.size() > kKeptParserCapacity ? single_use.emplace() : reusedParser();
  simdjson::ondemand::document document;
  const auto open = [&] {
    const std::string_view json = body.substr(start);
    return chosen.iterate(json, json.size() + kScanPadding).get(document);
  };
  std::string ascii;
  simdjson::error_code error = open();
  if (error == simdjson::UTF8_ERROR) {
    ascii = withAsciiOnly(body, start);
    body = {ascii.data(), body.size()};
    scanned.readable = false;
    error = open();
  }
  if (error != simdjson::SUCCESS) {
    failure = error == simdjson::MEMALLOC ? ScanError{journal::Code::MemoryPressure,
                                                      "the system has no memory to parse this body"}
                                          : ScanError{.message = describe(error)};
    return false;
  }
  JsonWalker json({body, body}, document, scanned.store, marker_key);
  const bool good = walk(json);
  failure.message = json.error();
  return good;
}

Result<ScannedBody, ScanError> scanBody(Api api, std::string_view body, const Hasher& hasher) {
  return scanWith(api, body, hasher, {});
}

Result<ScannedBody, ScanError> scanBody(Api api, std::string_view body, const Hasher& hasher,
                                        ScanMemo& memo, Hash sender) {
  if (!dialectOf(api).has_messages || body.size() < ScanMemo::kChunkBytes ||
      body.size() > kKeptParserCapacity) {
    return scanBody(api, body, hasher);
  }
  const Hash scope = hasher.chain(sender, {}, static_cast<uint64_t>(api));
  MemoUse use{&memo, memo.recall(body, scope, hasher)};
  const size_t skipped = use.recall.checkpoint ? use.recall.checkpoint->cut().offset : 0;
  use.resumes = body.size() - skipped <= kMostCopiedForEachSkipped * skipped;
  return scanWith(api, body, hasher, std::move(use));
}

} // namespace warmgate::router
