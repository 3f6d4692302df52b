#include "journal/audit/period.h"

#include <chrono>

#include "journal/id_filter.h"
#include "journal/reader.h"

namespace warmgate::journal {
namespace {

// For the warmers of the period's first calls, and the waiters of its last pre-warms.
constexpr int64_t kMarginUs = Duration(std::chrono::days(1)).count();

std::optional<ParsedRecord> headOf(const Paths& files, size_t index) {
  return index < files.size() ? firstRecordOf(files[index]).value_or(std::nullopt) : std::nullopt;
}

// Its span shows where the clock was set. The next file's head shows what a lost file has held.
bool liesOutside(const Period& period, const Paths& files, size_t index) {
  const auto span = IdFilter(files[index]).span();
  if (!span) {
    return false;
  }
  if (period.until_us && span->earliest_us > *period.until_us + kMarginUs) {
    return true;
  }
  const auto next = period.since_us ? headOf(files, index + 1) : std::nullopt;
  return next && std::max(span->latest_us, next->timestamp()) < *period.since_us - kMarginUs;
}

bool continuesWorkFromBefore(int64_t seq, const Paths& files, size_t index) {
  const auto head = headOf(files, index);
  return head && (*head)["open_since_seq"].integer().value_or(seq) < seq;
}

} // namespace

Paths filesOf(const Period& period, const Paths& files) {
  Paths wanted;
  int64_t outside_since_seq = 0;
  bool was_outside = true;
  for (size_t i = 0; i < files.size(); ++i) {
    const bool is_outside = liesOutside(period, files, i);
    if (is_outside && !was_outside) {
      outside_since_seq = firstSeqOf(files[i]).value_or(0);
    }
    if (!is_outside || continuesWorkFromBefore(outside_since_seq, files, i)) {
      wanted.push_back(files[i]);
    }
    was_outside = is_outside;
  }
  return wanted;
}

} // namespace warmgate::journal
