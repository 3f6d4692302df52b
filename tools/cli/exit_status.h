#pragma once

namespace warmgate::cli {

constexpr int kExitGood = 0;
constexpr int kExitFailed = 1; // The thing checked is bad, or a run-time failure.
constexpr int kExitUsage = 2;  // Wrong usage or an invalid config.

} // namespace warmgate::cli
