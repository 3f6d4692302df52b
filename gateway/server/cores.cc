#include "gateway/server/cores.h"

#include <algorithm>
#include <fstream>
#include <string>
#include <thread>

#include <sched.h>

#include "config/base/text.h"

namespace warmgate::gateway {
namespace {

// With no quota, cgroup v2 says "max" and v1 says -1.
std::optional<size_t> quotaOf(const std::filesystem::path& cgroup) {
  int64_t quota = 0;
  int64_t period = 0;
  std::ifstream(cgroup / "cpu.cfs_quota_us") >> quota;
  std::ifstream(cgroup / "cpu.cfs_period_us") >> period;
  std::ifstream(cgroup / "cpu.max") >> quota >> period;
  return quota > 0 && period > 0 ? std::optional<size_t>((quota + period - 1) / period)
                                 : std::nullopt;
}

} // namespace

std::optional<size_t> coresOfQuota(const std::filesystem::path& root) {
  std::optional<size_t> least;
  std::ifstream memberships(root / "proc/self/cgroup");
  for (std::string id, controllers, path; std::getline(memberships, id, ':') &&
                                          std::getline(memberships, controllers, ':') &&
                                          std::getline(memberships, path);) {
    if (!controllers.empty() && !config::contains("," + controllers + ",", ",cpu,")) {
      continue;
    }
    // A parent's quota binds too, and a container may see only its own cgroup, at the top.
    std::filesystem::path cgroup = root / "sys/fs/cgroup" / (controllers.empty() ? "" : "cpu");
    for (const std::filesystem::path& part : std::filesystem::path(path)) {
      cgroup /= part.relative_path();
      if (const std::optional<size_t> cores = quotaOf(cgroup)) {
        least = std::min(least.value_or(*cores), *cores);
      }
    }
  }
  return least;
}

size_t usableCores() {
  cpu_set_t allowed;
  const bool known = sched_getaffinity(0, sizeof allowed, &allowed) == 0;
  const size_t cores =
      known ? CPU_COUNT(&allowed) : std::max(std::thread::hardware_concurrency(), 1U);
  return std::min(cores, coresOfQuota().value_or(cores));
}

} // namespace warmgate::gateway
