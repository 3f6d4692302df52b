#include "tools/trial/trace_file.h"

#include <cerrno>
#include <fstream>
#include <string>
#include <string_view>
#include <system_error>

#include <fmt/core.h>
#include <rapidjson/document.h>

#include "config/units.h"

namespace warmgate::trial {
namespace {

constexpr size_t kMaxFileBytes = 256 * kMiB;
constexpr size_t kMaxLineBytes = kMiB;
constexpr uint64_t kMaxTokens = 4'000'000;
constexpr double kMaxTimestamp = 1e18;

const rapidjson::Value& member(const rapidjson::Value& object, const char* name) {
  static const rapidjson::Value kMissing;
  const auto found = object.FindMember(name);
  return found == object.MemberEnd() ? kMissing : found->value;
}

Result<TracedCall> parseCall(const char* line) {
  rapidjson::Document json;
  if (json.Parse<rapidjson::kParseIterativeFlag>(line).HasParseError() || !json.IsObject()) {
    return fail("it is not a JSON object");
  }
  const rapidjson::Value& timestamp = member(json, "timestamp");
  if (!timestamp.IsNumber() || timestamp.GetDouble() < 0 || timestamp.GetDouble() > kMaxTimestamp) {
    return fail("timestamp must be a number from 0 to 1e18");
  }
  const rapidjson::Value& input = member(json, "input_length");
  const rapidjson::Value& output = member(json, "output_length");
  if (!input.IsUint64() || !output.IsUint64() || input.GetUint64() == 0 ||
      input.GetUint64() > kMaxTokens || output.GetUint64() > kMaxTokens) {
    return fail(
        fmt::format("input_length must be from 1, and output_length from 0, to {}", kMaxTokens));
  }
  TracedCall call{timestamp.GetDouble(), input.GetUint64(), output.GetUint64()};
  const rapidjson::Value& ids = member(json, "hash_ids");
  const size_t blocks = (call.input_tokens + kTraceBlockTokens - 1) / kTraceBlockTokens;
  if (!ids.IsArray() || ids.Size() != blocks) {
    return fail(fmt::format("hash_ids must list {} ids, one for each {} tokens of input", blocks,
                            kTraceBlockTokens));
  }
  for (const rapidjson::Value& id : ids.GetArray()) {
    if (!id.IsUint64()) {
      return fail("hash_ids must be whole numbers from 0");
    }
    call.block_ids.push_back(id.GetUint64());
  }
  return call;
}

} // namespace

Result<std::vector<TracedCall>> readTrace(const std::filesystem::path& path) {
  const auto refuse = [&path](std::string_view why) {
    return fail(fmt::format("cannot read the trace {}: {}", path.string(), why));
  };
  std::error_code error;
  const auto bytes = std::filesystem::file_size(path, error);
  if (error || bytes > kMaxFileBytes) {
    return refuse(error ? error.message() : "it is larger than " + describeSize(kMaxFileBytes));
  }
  std::ifstream file(path);
  if (!file) {
    return refuse(std::generic_category().message(errno));
  }
  std::vector<TracedCall> calls;
  std::string line(kMaxLineBytes, '\0');
  size_t number = 1;
  for (; file.getline(line.data(), kMaxLineBytes); ++number) {
    if (line[0] == '\0' || line[0] == '\r') {
      continue;
    }
    auto call = parseCall(line.c_str());
    if (!call) {
      return refuse(fmt::format("line {}: {}", number, call.error()));
    }
    if (!calls.empty() && call->timestamp < calls.back().timestamp) {
      return refuse(fmt::format("line {}: its timestamp is before the previous line's", number));
    }
    calls.push_back(std::move(*call));
  }
  if (!file.eof()) {
    return refuse(fmt::format("line {} is unreadable, or longer than {}", number,
                              describeSize(kMaxLineBytes)));
  }
  return calls;
}

} // namespace warmgate::trial
