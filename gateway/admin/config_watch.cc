#include "gateway/admin/config_watch.h"

#include <utility>

#include <sys/stat.h>

namespace warmgate::gateway {

// A pipe, such as standard input, cannot be read again, and so never counts as changed.
ConfigWatch::Stamp ConfigWatch::stampOf(const std::filesystem::path& file) {
  struct stat status {};
  if (stat(file.c_str(), &status) != 0 || !S_ISREG(status.st_mode)) {
    return {};
  }
  return {status.st_ino, status.st_size,
          status.st_ctim.tv_sec * 1'000'000 + status.st_ctim.tv_nsec / 1000};
}

void ConfigWatch::follow(const config::Config& config) {
  constexpr int64_t kTickUs = 10'000; // Files' times come from a coarse clock.
  stamps_.clear();
  is_changing_ = false;
  for (const std::filesystem::path& file : config.files) {
    const Stamp& stamp = stamps_[file] = stampOf(file);
    is_changing_ = is_changing_ || std::get<2>(stamp) > config.read_at_us - kTickUs;
  }
}

bool ConfigWatch::hasChanged() {
  bool differs = false;
  for (auto& [file, stamp] : stamps_) {
    const Stamp now = stampOf(file);
    differs = std::exchange(stamp, now) != now || differs;
  }
  return std::exchange(is_changing_, differs) && !differs;
}

} // namespace warmgate::gateway
