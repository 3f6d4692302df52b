#include "journal/reader/parsed_record.h"

#include <limits>

#include <fmt/core.h>

#include "config/base/json_reader.h"
#include "config/base/text.h"
#include "journal/format/chain.h"

namespace warmgate::journal {
namespace {

std::string causeOf(const JsonError& error, std::string_view line) {
  if (const size_t nul = line.find('\0'); nul != std::string_view::npos) {
    return fmt::format("the line has a NUL at byte {}", nul + 1);
  }
  switch (error.kind) {
  case JsonError::Kind::Empty:
    return "the line is blank";
  case JsonError::Kind::TooLarge:
    return fmt::format("the line nests deeper than {}", kMaxDepth);
  case JsonError::Kind::Encoding:
    return "the line is not UTF-8";
  case JsonError::Kind::Number:
    return "the line has a number that is malformed or out of range";
  default:
    return "the line is not JSON";
  }
}

} // namespace

Result<void> ParsedRecord::parse(std::string_view line) {
  json_.kind = Json::Kind::Null;
  kind_ = run_ = prev_ = "";
  if (line.size() > kMaxLineBytes) {
    return fail(fmt::format("the line is longer than {} bytes", kMaxLineBytes));
  }
  line_ = line;
  if (const auto read = readJson(line, json_, kMaxDepth); !read) {
    json_.kind = Json::Kind::Null;
    return fail(causeOf(read.error(), line));
  }
  return takeCommonFields();
}

Result<void> ParsedRecord::takeCommonFields() {
  std::optional<int64_t> version;
  std::optional<int64_t> seq;
  std::optional<int64_t> ts_us;
  root().forEach([&](std::string_view name, Field value) {
    version = name == "v" ? value.integer() : version;
    seq = name == "seq" ? value.integer() : seq;
    ts_us = name == "ts_us" ? value.integer() : ts_us;
    if (name == "prev" || name == "run" || name == "kind") {
      (name == "prev" ? prev_ : name == "run" ? run_ : kind_) = value.text();
    }
  });
  if (!version || !seq || !ts_us) {
    return fail(fmt::format("the line has no integer `{}`", !version ? "v"
                                                            : !seq   ? "seq"
                                                                     : "ts_us"));
  }
  if (prev().empty() || run().empty() || kind().empty()) {
    return fail(fmt::format("the line has no string `{}`", prev().empty()  ? "prev"
                                                           : run().empty() ? "run"
                                                                           : "kind"));
  }
  if (*version != kFormatVersion) {
    return fail(fmt::format("the line has format version {}, and this release reads {}", *version,
                            kFormatVersion));
  }
  if (*seq < 0 || *seq > std::numeric_limits<int64_t>::max() / 2) {
    return fail("the line's `seq` is out of range");
  }
  seq_ = *seq;
  ts_us_ = *ts_us;
  return {};
}

std::optional<int64_t> Field::integer() const {
  return is(Json::Kind::Number) ? config::parseNumber<int64_t>(value_->text) : std::nullopt;
}

} // namespace warmgate::journal
