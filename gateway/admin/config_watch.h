#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <tuple>

#include "config/config.h"

namespace warmgate::gateway {

// Notices when a config's files change. It asks for their status and follows links, since
// Kubernetes swaps a link to a folder, and network file systems send no events. Its calls block.
class ConfigWatch {
public:
  // Watches the files that this config was read from.
  void follow(const config::Config& config);
  // True once for each change, when the files have stayed the same since the call before. So a file
  // is not read while it is being written.
  bool hasChanged();
  bool isAtRest() const { return !is_changing_; }
  // The files are about to be read, so no change until now is news.
  void catchUp() {
    hasChanged();
    is_changing_ = false;
  }

private:
  using Stamp = std::tuple<uint64_t, int64_t, int64_t>; // Its inode, size, and time of change.

  static Stamp stampOf(const std::filesystem::path& file);

  std::map<std::filesystem::path, Stamp> stamps_;
  bool is_changing_ = false;
};

} // namespace warmgate::gateway
