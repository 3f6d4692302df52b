#pragma once

#include <optional>
#include <string_view>

#include "router/events.h"

namespace warmgate::gateway {

// What the /metrics page of vLLM or SGLang says. What it does not say is absent.
struct EngineMetrics {
  std::optional<router::KvReport> kv;
  std::optional<size_t> worker_tokens; // The cache of one worker behind a Dynamo frontend.
  std::optional<double> started_at;
  std::optional<double> prompt_tokens; // Since `started_at`.
  std::optional<double> output_tokens;
  size_t ranks = 0;
  bool is_asleep = false;

  // For one data-parallel rank, counted from the first on the page, or else for all together.
  static EngineMetrics parse(std::string_view page, std::optional<size_t> rank = {});

  bool canShowRestarts() const { return started_at || prompt_tokens; }
  bool showsRestartSince(const EngineMetrics& earlier) const;
};

} // namespace warmgate::gateway
