#pragma once

#include <cstdint>
#include <optional>

#include "journal/format/layout.h"

namespace warmgate::journal {

// From `since_us` up to, but not including, `until_us`.
struct Period {
  bool isEmpty() const { return until_us && since_us >= until_us; }
  bool contains(int64_t epoch_us) const {
    return epoch_us >= since_us.value_or(epoch_us) && (!until_us || epoch_us < *until_us);
  }

  std::optional<int64_t> since_us;
  std::optional<int64_t> until_us;
};

// Selects the files that may hold records of work that began in the period.
Paths filesOf(const Period& period, const Paths& files);

} // namespace warmgate::journal
