#pragma once

#include <array>

#include "router/protocol/dialect.h"

namespace warmgate::router {

// In which APIs one prefill engine hands calls off. An older one ignores the request in some, and
// the prompt would then be computed twice.
class HandOffRecord {
public:
  bool worksIn(const Dialect& dialect) const {
    return dialect.has_always_handed_off || misses_[indexOf(dialect)] < kEnoughMisses;
  }
  void onPrefilled(const Dialect& dialect, bool has_handed_off) {
    int& misses = misses_[indexOf(dialect)];
    misses = has_handed_off || misses < 0 ? -1 : misses + 1;
  }

private:
  // A prompt that ends at its first token has no hand-off either.
  static constexpr int kEnoughMisses = 3;

  static size_t indexOf(const Dialect& dialect) { return static_cast<size_t>(dialect.api); }

  std::array<int, static_cast<size_t>(Api::Stored) + 1> misses_{}; // -1 once it has worked.
};

} // namespace warmgate::router
