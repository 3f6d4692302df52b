#include <memory>

#include <fmt/format.h>
#include <sqlite3.h>

#include "journal/audit/export/export.h"
#include "journal/format/file.h"
#include "journal/format/text.h"

namespace warmgate::journal {
namespace {

// The file is thrown away if anything fails, so it needs no rollback.
constexpr const char* kBegin = "PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF; BEGIN";
constexpr const char* kFinish = R"(
  CREATE INDEX requests_by_client_rid ON requests (client_rid);
  CREATE INDEX requests_by_rid ON requests (rid);
  CREATE INDEX waits_by_rid ON waits (rid);
  CREATE INDEX events_by_client_rid ON events (client_rid);
  COMMIT)";

std::string_view sqlTypeOf(const Cell& cell) {
  return cell.type == Cell::Type::Text      ? "TEXT"
         : cell.type == Cell::Type::Seconds ? "REAL"
                                            : "INTEGER";
}

int bind(sqlite3_stmt* statement, int position, const Cell& cell) {
  if (const auto* text = std::get_if<std::string_view>(&cell.value)) {
    return sqlite3_bind_text64(statement, position, text->data(), text->size(), SQLITE_STATIC,
                               SQLITE_UTF8);
  }
  const auto* number = std::get_if<int64_t>(&cell.value);
  if (number == nullptr) {
    return sqlite3_bind_null(statement, position);
  }
  return cell.type == Cell::Type::Seconds
             ? sqlite3_bind_double(statement, position, static_cast<double>(*number) / 1e6)
             : sqlite3_bind_int64(statement, position, *number);
}

class Database {
public:
  // `name` is for messages.
  explicit Database(const std::filesystem::path& name) : name_(printable(name.native())) {}

  Result<void> create(const std::filesystem::path& path) {
    sqlite3* opened = nullptr;
    // SQLite would take a relative path that starts with "file:" for a URI.
    const int status = sqlite3_open(("." / path).c_str(), &opened);
    connection_.reset(opened);
    Result<void> created = check(status).and_then([this] { return execute(kBegin); });
    for (size_t table = 0; created && table < kTableNames.size(); ++table) {
      created = createTable(kTableNames[table], columnsOf(static_cast<Table>(table)));
    }
    return created;
  }

  Result<void> insert(Table table, const Row& row) {
    sqlite3_stmt* const statement = inserts_[static_cast<size_t>(table)].get();
    int position = 0;
    for (const Cell& cell : row) {
      if (auto bound = check(bind(statement, ++position, cell)); !bound) {
        return bound;
      }
    }
    sqlite3_step(statement);
    return check(sqlite3_reset(statement)); // It gives the step's error.
  }

  Result<void> execute(const char* sql) {
    return check(sqlite3_exec(connection_.get(), sql, nullptr, nullptr, nullptr));
  }

private:
  struct Close {
    void operator()(sqlite3* connection) const { sqlite3_close(connection); }
    void operator()(sqlite3_stmt* statement) const { sqlite3_finalize(statement); }
  };

  Result<void> createTable(std::string_view name, const Row& columns) {
    std::vector<std::string> definitions;
    for (const Cell& cell : columns) {
      definitions.push_back(fmt::format("\"{}\" {}", cell.column, sqlTypeOf(cell)));
    }
    const std::string create =
        fmt::format("CREATE TABLE {} ({})", name, fmt::join(definitions, ", "));
    const std::string insert = fmt::format("INSERT INTO {} VALUES ({})", name,
                                           fmt::join(std::string(columns.size(), '?'), ", "));
    return execute(create.c_str()).and_then([&] {
      sqlite3_stmt* statement = nullptr;
      const int status =
          sqlite3_prepare_v2(connection_.get(), insert.c_str(), -1, &statement, nullptr);
      inserts_.emplace_back(statement);
      return check(status);
    });
  }

  Result<void> check(int status) const {
    if (status != SQLITE_OK) {
      return fail(fmt::format("cannot write {}: {}", name_, sqlite3_errmsg(connection_.get())));
    }
    return {};
  }

  const std::string name_;
  std::unique_ptr<sqlite3, Close> connection_;
  std::vector<std::unique_ptr<sqlite3_stmt, Close>> inserts_;
};

} // namespace

Result<Exported> exportSqlite(const Paths& dirs, const std::filesystem::path& out) {
  Exported exported;
  const auto fill = [&](const File& file) {
    Database database(out);
    return database.create(file.path())
        .and_then([&] {
          return readRows(dirs, [&](Table table, const Row& row) {
            ++exported.rows[static_cast<size_t>(table)];
            return database.insert(table, row);
          });
        })
        .and_then([&](const Flaws& flaws) {
          exported.flaws = flaws;
          return database.execute(kFinish);
        });
  };
  return writeAtomically(out, fill).map([&] { return exported; });
}

} // namespace warmgate::journal
