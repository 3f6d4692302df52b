#pragma once

#include <cstddef>
#include <filesystem>
#include <optional>

namespace warmgate::gateway {

// The cores that the tightest CPU quota of this process's cgroups amounts to, rounded up. `root` is
// where /proc and /sys are.
std::optional<size_t> coresOfQuota(const std::filesystem::path& root = "/");
// Those that this process may run on, within that quota.
size_t usableCores();

} // namespace warmgate::gateway
