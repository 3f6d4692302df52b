#pragma once

#include <optional>
#include <string_view>

#include "router/effects.h"

namespace warmgate::router {

// What the /metrics page of vLLM or SGLang says. What it does not say is absent.
struct EngineMetrics {
  std::optional<KvReport> kv;
  std::optional<double> started_at;
  std::optional<double> prompt_tokens; // Since then.

  static EngineMetrics parse(std::string_view page);

  bool canShowRestarts() const { return started_at || prompt_tokens; }
  bool showsRestartSince(const EngineMetrics& earlier) const;
};

} // namespace warmgate::router
