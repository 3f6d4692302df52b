#include "tools/trial/workloads/trace_file.h"

#include <string>
#include <string_view>

#include <fmt/core.h>

#include "config/base/json.h"
#include "config/base/text.h"
#include "config/source.h"
#include "tools/trial/workloads/data_file.h"

namespace warmgate::trial {
namespace {

constexpr size_t kMaxLineBytes = kMiB;
constexpr uint64_t kMaxTokens = 4'000'000;
constexpr double kMaxTimestamp = 1e18;

Result<Json> parseObject(std::string_view line) {
  if (line.size() > kMaxLineBytes) {
    return fail("it is longer than " + describeSize(kMaxLineBytes));
  }
  auto json = Json::parse(line);
  if (json && json->is(Json::Kind::Object)) {
    return json;
  }
  if (const auto flaw = config::pastingFlawIn(line)) {
    return fail(std::string(*flaw));
  }
  return fail(fmt::format("{}; write one whole object on each line, with no list around them and "
                          "no comments or commas between them",
                          json ? "it is not a JSON object" : json.error()));
}

Result<TracedCall> parseCall(const Json& json) {
  const double timestamp = unquoted(json["timestamp"]).number().value_or(-1);
  if (timestamp < 0 || timestamp > kMaxTimestamp) {
    return fail("timestamp must be a number from 0 to 1e18");
  }
  const uint64_t input = wholeNumber(json["input_length"]).value_or(0);
  const uint64_t output = wholeNumber(json["output_length"]).value_or(UINT64_MAX);
  if (input == 0 || input > kMaxTokens || output > kMaxTokens) {
    return fail(
        fmt::format("input_length must be from 1, and output_length from 0, to {}", kMaxTokens));
  }
  TracedCall call{timestamp, input, output};
  const Json ids = unquoted(json["hash_ids"]);
  const size_t blocks = (call.input_tokens + kTraceBlockTokens - 1) / kTraceBlockTokens;
  if (!ids.is(Json::Kind::Array) || ids.items.size() != blocks) {
    return fail(fmt::format("hash_ids must list {} ids, one for each {} tokens of input", blocks,
                            kTraceBlockTokens));
  }
  for (const Json& item : ids.items) {
    const std::optional<uint64_t> id = wholeNumber(item);
    if (!id) {
      return fail("hash_ids must be whole numbers from 0");
    }
    call.block_ids.push_back(*id);
  }
  return call;
}

Result<std::vector<TracedCall>> parseCalls(std::string_view text) {
  std::vector<TracedCall> calls;
  for (size_t number = 1; !text.empty(); ++number) {
    const std::string_view line = config::trim(config::takeLine(text));
    if (line.empty()) {
      continue;
    }
    auto call = parseObject(line).and_then(parseCall);
    if (!call) {
      return fail(fmt::format("line {}: {}", number, call.error()));
    }
    if (!calls.empty() && call->timestamp < calls.back().timestamp) {
      return fail(fmt::format("line {}: its timestamp is before the previous line's", number));
    }
    calls.push_back(std::move(*call));
  }
  return calls;
}

} // namespace

Result<std::vector<TracedCall>> readTrace(const std::filesystem::path& path) {
  return readDataFile(path).and_then(parseCalls).map_error([&path](const std::string& why) {
    return fmt::format("cannot read the trace {}: {}", path.string(), why);
  });
}

} // namespace warmgate::trial
