#include "config/base/assertion.h"

#include <atomic>
#include <bit>
#include <cstdlib>

#include <spdlog/spdlog.h>

namespace warmgate {
namespace {

std::atomic<uint64_t> failures{0};

} // namespace

void failAssertion(std::source_location place) {
  // Only the 1st, 2nd, 4th, 8th... failure is logged, so that a busy path cannot flood the log.
  if (std::has_single_bit(++failures)) {
    spdlog::error("internal: an assertion failed at {}:{}", place.file_name(), place.line());
  }
#ifndef NDEBUG
  spdlog::shutdown(); // The log may be queued.
  std::abort();
#endif
}

uint64_t assertionFailures() {
  return failures;
}

} // namespace warmgate
