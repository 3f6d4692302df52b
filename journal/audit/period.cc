#include "journal/audit/period.h"

#include <chrono>

#include "journal/reader.h"

namespace warmgate::journal {
namespace {

// For a slow upload, which arrives long before its first record, and for a clock that was set.
constexpr int64_t kMarginUs = Duration(std::chrono::days(1)).count();

std::optional<ParsedRecord> headOf(const std::filesystem::path& file) {
  return firstRecordOf(file).value_or(std::nullopt);
}

} // namespace

// It narrows from both ends, and stops at the first file that might matter.
Paths filesOf(const Period& period, Paths files) {
  size_t first = 0;
  for (; period.since_us && first + 1 < files.size(); ++first) {
    const auto next = headOf(files[first + 1]);
    if (!next || next->timestamp() >= *period.since_us - kMarginUs) {
      break;
    }
  }
  size_t late = files.size();
  for (; period.until_us && late > first; --late) {
    const auto head = headOf(files[late - 1]);
    if (!head || head->timestamp() <= *period.until_us + kMarginUs) {
      break;
    }
  }
  // Work that began before the late files may end in them.
  size_t end = late;
  for (; end < files.size(); ++end) {
    const auto head = headOf(files[end]);
    const auto open_since = head ? (*head)["open_since_seq"].integer() : std::nullopt;
    if (!open_since || open_since >= firstSeqOf(files[late])) {
      break;
    }
  }
  files.resize(end);
  files.erase(files.begin(), files.begin() + static_cast<ptrdiff_t>(first));
  return files;
}

} // namespace warmgate::journal
