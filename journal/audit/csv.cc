#include "journal/audit/csv.h"

#include <algorithm>
#include <array>

#include "journal/format/text.h"

namespace warmgate::journal {
namespace {

// Spreadsheets look past spaces and quotes, and East Asian ones know the full-width signs too.
bool startsFormula(std::string_view text) {
  constexpr std::array<std::string_view, 8> kSigns{"=",      "+",      "-",      "@",
                                                   "\uFF1D", "\uFF0B", "\uFF0D", "\uFF20"};
  text.remove_prefix(std::min(text.find_first_not_of(" \""), text.size()));
  return std::ranges::any_of(kSigns, [text](auto sign) { return text.starts_with(sign); });
}

} // namespace

std::string csvText(std::string_view text) {
  const std::string safe = printable(text, Backslashes::Kept);
  std::string cell = "\"";
  for (size_t at = 0; at < safe.size(); ++at) {
    // Where the list separator is a semicolon, a spreadsheet starts a cell after each.
    if ((at == 0 || safe[at - 1] == ';') && startsFormula(std::string_view(safe).substr(at))) {
      cell += '\'';
    }
    cell.append(safe[at] == '"' ? 2 : 1, safe[at]);
  }
  return cell + '"';
}

} // namespace warmgate::journal
