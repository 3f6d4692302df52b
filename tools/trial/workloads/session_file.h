#pragma once

#include <filesystem>
#include <vector>

#include "config/base/result.h"
#include "config/base/units.h"

namespace warmgate::trial {

constexpr size_t kSessionBlockTokens = 64;

// An agent's session, in the format of kv-cache-tester.
struct RecordedSession {
  // Blocks whose ids follow each other. A prompt of thousands of blocks has only a few runs.
  struct Run {
    uint64_t first = 0;
    size_t blocks = 0;
  };

  struct Turn {
    Duration think{}; // Since the answer before it.
    size_t output_tokens = 0;
    std::vector<Run> prompt;
    std::vector<RecordedSession> subagents; // They start when it has ended.
  };

  size_t tool_tokens = 0;
  size_t system_tokens = 0;
  std::vector<Turn> turns; // Never empty.
};

// One file, or the .json files of a folder in the order of their names.
Result<std::vector<RecordedSession>> readSessions(const std::filesystem::path& path);

} // namespace warmgate::trial
