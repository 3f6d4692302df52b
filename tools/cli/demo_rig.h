#pragma once

#include <filesystem>
#include <memory>
#include <vector>

#include "gateway/server/gateway.h"
#include "tools/sim/simulator.h"

namespace warmgate::cli {

// A temporary folder, which is removed with all that it holds.
class ScratchFolder {
public:
  ScratchFolder();
  ScratchFolder(const ScratchFolder&) = delete;
  ScratchFolder& operator=(const ScratchFolder&) = delete;
  ~ScratchFolder();

  const std::filesystem::path& path() const { return path_; }

private:
  std::filesystem::path path_;
};

// Simulated engines on free ports, and a config that serves every model from them, on free ports
// too.
struct DemoRig {
  static Result<DemoRig> start(size_t engine_count, sim::Options options,
                               const std::filesystem::path& journal_dir);

  Result<std::unique_ptr<gateway::Gateway>> openGateway() const;

  std::vector<std::unique_ptr<sim::Simulator>> engines;
  config::Config config;
};

} // namespace warmgate::cli
