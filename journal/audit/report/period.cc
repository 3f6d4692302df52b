#include "journal/audit/report/period.h"

#include <chrono>

#include "journal/reader/id_filter.h"
#include "journal/reader/reader.h"

namespace warmgate::journal {
namespace {

namespace fs = std::filesystem;

// The margin takes in the warmers of the first calls, and the waiters of the last pre-warms.
constexpr int64_t kMarginUs = Duration(std::chrono::days(1)).count();

std::optional<ParsedRecord> headOf(const fs::path& file) {
  return firstRecordOf(file).value_or(std::nullopt);
}

// Uses the file's time span, which allows for clock changes. The next file's first record is
// checked too, in case a file between the two was lost.
bool liesOutside(const Period& period, const fs::path& file, const fs::path* next_file) {
  const auto span = IdFilter(file).span();
  if (!span) {
    return false;
  }
  if (period.until_us && span->earliest_us > *period.until_us + kMarginUs) {
    return true;
  }
  const auto next = period.since_us && next_file != nullptr ? headOf(*next_file) : std::nullopt;
  return next && std::max(span->latest_us, next->timestamp()) < *period.since_us - kMarginUs;
}

bool continuesWorkFromBefore(int64_t seq, const fs::path& file) {
  const auto head = headOf(file);
  return head && (*head)["open_since_seq"].integer().value_or(seq) < seq;
}

} // namespace

Paths filesOf(const Period& period, const Paths& files) {
  Paths wanted;
  int64_t outside_since_seq = 0;
  for (size_t i = 0; i < files.size(); ++i) {
    const fs::path* next_file = i + 1 < files.size() ? &files[i + 1] : nullptr;
    if (!liesOutside(period, files[i], next_file)) {
      wanted.push_back(files[i]);
      outside_since_seq = next_file != nullptr ? firstSeqOf(*next_file).value_or(0) : 0;
    } else if (!wanted.empty() && continuesWorkFromBefore(outside_since_seq, files[i])) {
      wanted.push_back(files[i]);
    }
  }
  return wanted;
}

} // namespace warmgate::journal
