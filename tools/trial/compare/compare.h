#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "tools/trial/compare/comparison.h"
#include "tools/trial/trial.h"

namespace warmgate::trial {

struct CompareOptions {
  // The reference, then the path under test. With a `baseline`, that stands for the reference.
  std::vector<config::Url> urls;
  std::filesystem::path baseline;
  std::filesystem::path out;
  Caller caller;
  size_t bursts = 2;
  size_t burst_size = 8;
  size_t shared_tokens = 2048;
  size_t input_tokens = 32;
  size_t output_tokens = 32;
  uint64_t seed = 1;
  bool no_token_ids = false;

  Result<void> validate() const;
};

// With an `out`, which must be an empty folder, it keeps every answer there.
Result<Comparison> compare(Session& session, const CompareOptions& options,
                           const Progress& progress);

} // namespace warmgate::trial
