#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <string_view>
#include <variant>
#include <vector>

#include "journal/reader/reader.h"

// Journals as the rows of tables, whatever they are then written to.
namespace warmgate::journal {

enum class Table : uint8_t { Requests, Waits, Prewarms, Events, Meta };
inline constexpr std::array<std::string_view, 5> kTableNames{"requests", "waits", "prewarms",
                                                             "events", "meta"};

struct Cell {
  // Seconds are held as microseconds.
  enum class Type : uint8_t { Integer, Seconds, Text };

  std::string_view column;
  Type type = Type::Text;
  std::variant<std::monostate, int64_t, std::string_view> value; // The first is unknown.
};

// A row borrows its text from the records.
using Row = std::vector<Cell>;
using RowVisitor = std::function<Result<void>(Table table, const Row& row)>;

// A row of unknowns, which names the table's columns and their types.
Row columnsOf(Table table);

// It stops at the visitor's first failure.
Result<Flaws> readRows(const Paths& dirs, const RowVisitor& visit);

} // namespace warmgate::journal
