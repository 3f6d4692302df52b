#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "config/config.h"

namespace warmgate::gateway {

// What one server of vLLM or SGLang says of its data-parallel ranks, and of their KV events.
struct EngineLayout {
  size_t ranks = 1;
  std::vector<config::KvEvents> kv_events; // By rank. Empty if it publishes none.

  // From vLLM's /kv_event_sources or SGLang's /server_info.
  static EngineLayout parse(std::string_view json);

  // One for each rank, as far as the config leaves that to the engine.
  std::vector<config::Endpoint> membersOf(const config::Endpoint& server) const;

  bool operator==(const EngineLayout&) const = default;
};

} // namespace warmgate::gateway
