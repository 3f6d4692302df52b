#include "tools/trial/workloads/session_file.h"

#include <algorithm>
#include <cmath>

#include <fmt/core.h>

#include "config/base/text.h"
#include "tools/trial/workloads/data_file.h"

namespace warmgate::trial {
namespace {

constexpr uint64_t kMostTokens = 4'000'000;
constexpr double kLongestThink = 1e9;

Result<RecordedSession::Turn> parseTurn(const Json& json) {
  const uint64_t output = wholeNumber(json["out"]).value_or(UINT64_MAX);
  const Json& think = json["think_time"];
  const double seconds = think.is(Json::Kind::Null) ? 0 : unquoted(think).number().value_or(-1);
  const Json& ids = json["hash_ids"];
  if (output > kMostTokens || seconds < 0 || seconds > kLongestThink) {
    return fail(fmt::format("out must be from 0 to {}, and think_time from 0 to 1e9", kMostTokens));
  }
  if (!ids.is(Json::Kind::Array) || ids.items.size() > kMostTokens / kSessionBlockTokens) {
    return fail(fmt::format("hash_ids must list an id for each {} tokens, for at most {} tokens",
                            kSessionBlockTokens, kMostTokens));
  }
  RecordedSession::Turn turn{Duration(std::llround(seconds * 1e6)), output};
  for (const Json& item : ids.items) {
    const std::optional<uint64_t> id = wholeNumber(item);
    if (!id) {
      return fail("hash_ids must be whole numbers from 0");
    }
    if (turn.prompt.empty() || turn.prompt.back().first + turn.prompt.back().blocks != *id) {
      turn.prompt.push_back({*id});
    }
    ++turn.prompt.back().blocks;
  }
  return turn;
}

// The JSON reader bounds the depth of sub-agents.
Result<RecordedSession> parseSession(const Json& json) { // NOLINT(misc-no-recursion)
  const Json& requests = json["requests"];
  if (!requests.is(Json::Kind::Array)) {
    return fail("it must be an object with a list of requests");
  }
  RecordedSession session{wholeNumber(json["tool_tokens"]).value_or(0),
                          wholeNumber(json["system_tokens"]).value_or(0)};
  std::vector<RecordedSession> subagents;
  for (const Json& request : requests.items) {
    const auto at = [&](const std::string& why) {
      return fail(fmt::format("request {}: {}", &request - requests.items.data() + 1, why));
    };
    if (request["type"].text == "subagent") {
      auto subagent = parseSession(request);
      if (!subagent) {
        return at(subagent.error());
      }
      if (!subagent->turns.empty()) {
        subagents.push_back(std::move(*subagent));
      }
    } else if (auto turn = parseTurn(request)) {
      session.turns.push_back(std::move(*turn));
    } else {
      return at(turn.error());
    }
    // Those that are listed before any turn start after the first.
    if (!session.turns.empty()) {
      std::ranges::move(std::exchange(subagents, {}),
                        std::back_inserter(session.turns.back().subagents));
    }
  }
  return session;
}

} // namespace

Result<std::vector<RecordedSession>> readSessions(const std::filesystem::path& path) {
  std::vector<std::filesystem::path> files;
  std::error_code is_no_folder;
  for (const auto& entry : std::filesystem::directory_iterator(path, is_no_folder)) {
    // Archives from macOS put a hidden file beside each real one.
    if (config::lowerCase(entry.path().extension().native()) == ".json" &&
        !entry.path().filename().native().starts_with('.')) {
      files.push_back(entry.path());
    }
  }
  std::ranges::sort(files);
  std::vector<RecordedSession> sessions;
  for (const std::filesystem::path& file : is_no_folder ? std::vector{path} : files) {
    auto session = readDataFile(file).and_then(
        [](const std::string& text) { return Json::parse(text).and_then(parseSession); });
    if (!session) {
      return fail(fmt::format("cannot read the session {}: {}", file.string(), session.error()));
    }
    if (!session->turns.empty()) {
      sessions.push_back(std::move(*session));
    }
  }
  if (sessions.empty()) {
    return fail(
        fmt::format("{} has no session with a request; each is a .json file", path.string()));
  }
  return sessions;
}

} // namespace warmgate::trial
