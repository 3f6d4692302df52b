#pragma once

#include <functional>

#include "gateway/server/gateway.h"

// What `serve` shares with `demo --serve`.
namespace warmgate::cli {

// Sets the process's limits, allocator and signals. Call it before opening a gateway.
void tuneProcess();
enum class OnHangup : uint8_t { Reload, Stop };
// Runs the gateway until SIGTERM or SIGINT. Calls `announce` once those signals are handled.
Result<void> runUntilSignalled(gateway::Gateway& gateway, OnHangup hangup,
                               const std::function<void()>& announce);

} // namespace warmgate::cli
