#pragma once

#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "config/address.h"

namespace warmgate::gateway {
class Gateway;
}

namespace warmgate::cli {

struct ServeOptions {
  // One of these two.
  std::filesystem::path file;
  std::vector<std::string> endpoints;

  // These override the file.
  std::optional<config::HostPort> listen;
  std::optional<config::HostPort> admin;
  std::optional<std::filesystem::path> journal;
  std::optional<std::optional<size_t>> workers; // Given, and perhaps as `auto`.
};

// `warmgate serve`: runs the gateway until SIGINT or SIGTERM, and reloads on SIGHUP. Returns the
// exit status.
int runServe(const ServeOptions& options);

// Before a gateway is opened.
void tuneProcess();
enum class OnHangup : uint8_t { Reload, Stop };
// SIGTERM and SIGINT stop it, from the time that `announce` is called.
void runUntilSignalled(gateway::Gateway& gateway, OnHangup hangup,
                       const std::function<void()>& announce);

} // namespace warmgate::cli
