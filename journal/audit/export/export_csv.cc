#include <fmt/core.h>

#include "config/base/units.h"
#include "journal/audit/csv.h"
#include "journal/audit/export/export.h"
#include "journal/format/file.h"
#include "journal/format/text.h"

namespace warmgate::journal {
namespace {

constexpr size_t kBlockBytes = 256 * kKiB;
constexpr int64_t kMillion = 1'000'000;

std::string csvCell(const Cell& cell) {
  if (const auto* text = std::get_if<std::string_view>(&cell.value)) {
    return csvText(*text);
  }
  const auto* number = std::get_if<int64_t>(&cell.value);
  if (number == nullptr || cell.type == Cell::Type::Integer) {
    return number == nullptr ? "" : std::to_string(*number);
  }
  return fmt::format("{}{}.{:06}", *number < 0 ? "-" : "", std::abs(*number / kMillion),
                     std::abs(*number % kMillion));
}

template <typename Format>
void appendLine(std::string& csv, const Row& row, Format format) {
  for (const Cell& cell : row) {
    csv.append(format(cell)).append(&cell == &row.back() ? "\r\n" : ",");
  }
}

} // namespace

Result<Exported> exportCsv(const Paths& dirs, Table table, const std::filesystem::path& out) {
  Exported exported;
  const auto fill = [&](const File& file) {
    std::string csv;
    uint64_t offset = 0;
    const auto flush = [&] {
      auto written = file.writeAllAt(std::exchange(offset, offset + csv.size()), csv);
      csv.clear();
      return written;
    };
    appendLine(csv, columnsOf(table), [](const Cell& cell) { return cell.column; });
    const auto flaws = readRows(dirs, [&](Table of, const Row& row) {
      if (of == table) {
        appendLine(csv, row, csvCell);
        ++exported.rows[static_cast<size_t>(table)];
      }
      return csv.size() < kBlockBytes ? Result<void>() : flush();
    });
    exported.flaws = flaws.value_or(Flaws());
    return flaws.and_then([&](const Flaws&) { return flush(); });
  };
  return writeAtomically(out, fill).map([&] { return exported; });
}

} // namespace warmgate::journal
