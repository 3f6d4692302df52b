#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <string_view>

#include "journal/audit/export/tables.h"

// An export replaces `out` only once it is whole, and has mode 0600.
namespace warmgate::journal {

struct Exported {
  std::array<int64_t, kTableNames.size()> rows{};
  Flaws flaws;
};

Result<Exported> exportSqlite(const Paths& dirs, const std::filesystem::path& out);
Result<Exported> exportCsv(const Paths& dirs, Table table, const std::filesystem::path& out);

} // namespace warmgate::journal
