#include "gateway/tenant/owner_store.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sqlite3.h>

#include "config/base/text.h"
#include "journal/format/file.h"

namespace warmgate::gateway {
namespace {

constexpr int64_t kVersion = 1;
constexpr int kRowsPrunedAtOnce = 1000;

constexpr const char* kSchema = R"(
  BEGIN;
  CREATE TABLE owners (id BLOB PRIMARY KEY, key TEXT NOT NULL, endpoint TEXT NOT NULL,
                       used_at INTEGER NOT NULL) WITHOUT ROWID;
  CREATE INDEX owners_by_age ON owners (used_at);
  PRAGMA user_version = 1;
  COMMIT)";

void bindText(sqlite3_stmt* statement, int position, const std::string& text) {
  sqlite3_bind_text(statement, position, text.c_str(), -1, SQLITE_STATIC);
}

std::string textAt(sqlite3_stmt* statement, int column) {
  const unsigned char* text = sqlite3_column_text(statement, column);
  return text != nullptr ? reinterpret_cast<const char*>(text) : "";
}

} // namespace

void OwnerStore::Close::operator()(sqlite3* connection) const {
  sqlite3_close(connection);
}

void OwnerStore::Close::operator()(sqlite3_stmt* statement) const {
  sqlite3_finalize(statement);
}

Result<OwnerStore, journal::OpenFailure> OwnerStore::open(const std::filesystem::path& path) {
  // SQLite would make it readable by all.
  if (const auto made = journal::File::open(path, O_RDWR | O_CREAT); !made) {
    return fail(journal::OpenFailure{made.error(), !std::filesystem::exists(path)});
  }
  OwnerStore store;
  store.name_ = config::printable(path.native());
  sqlite3* opened = nullptr;
  // It would take a relative path that starts with "file:" for a URI.
  const int status = sqlite3_open(("." / path).c_str(), &opened);
  store.connection_.reset(opened);
  if (const auto ready = store.check(status).and_then([&] { return store.prepareFile(); });
      !ready) {
    return fail(journal::OpenFailure{ready.error(), !store.is_foreign_});
  }
  return store;
}

// An exclusive lock needs no file of shared memory, so a store opens on a full disk too.
Result<void> OwnerStore::prepareFile() {
  const Result<int64_t> version = execute("PRAGMA locking_mode = EXCLUSIVE").and_then([this] {
    return ask("PRAGMA user_version");
  });
  if (!version) {
    return fail(version.error());
  }
  if (*version > kVersion) {
    is_foreign_ = true;
    return fail(fmt::format("{} has format version {}, and this release reads {}", name_, *version,
                            kVersion));
  }
  return execute("PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL").and_then([&] {
    return *version == 0 ? execute(kSchema) : Result<void>();
  });
}

Result<void> OwnerStore::write(std::span<const Row> rows) {
  const auto insert = prepare("INSERT OR REPLACE INTO owners VALUES (?, ?, ?, ?)");
  Result<void> written = insert.and_then([this](auto&) { return execute("BEGIN"); });
  for (auto row = rows.begin(); written && row != rows.end(); ++row) {
    sqlite3_bind_blob(insert->get(), 1, &row->id, sizeof row->id, SQLITE_STATIC);
    bindText(insert->get(), 2, row->owner.key);
    bindText(insert->get(), 3, row->owner.endpoint);
    sqlite3_bind_int64(insert->get(), 4, row->used_at);
    sqlite3_step(insert->get());
    written = check(sqlite3_reset(insert->get())); // It gives the step's error.
  }
  written = written.and_then([this] { return execute("COMMIT"); });
  if (!written) {
    std::ignore = execute("ROLLBACK");
  }
  return written;
}

Result<std::optional<OwnerStore::Row>> OwnerStore::find(StoredId id) {
  const auto select = prepare("SELECT key, endpoint, used_at FROM owners WHERE id = ?");
  if (!select) {
    return fail(select.error());
  }
  sqlite3_stmt* const statement = select->get();
  sqlite3_bind_blob(statement, 1, &id, sizeof id, SQLITE_STATIC);
  std::optional<Row> row;
  if (sqlite3_step(statement) == SQLITE_ROW) {
    row = {id, {textAt(statement, 0), textAt(statement, 1)}, sqlite3_column_int64(statement, 2)};
  }
  return check(sqlite3_reset(statement)).map([&row] { return row; });
}

Result<bool> OwnerStore::prune(int64_t before) {
  const std::string sql = fmt::format(
      "DELETE FROM owners WHERE id IN (SELECT id FROM owners WHERE used_at < {} LIMIT {})", before,
      kRowsPrunedAtOnce);
  return execute(sql.c_str()).map([this] {
    return sqlite3_changes(connection_.get()) == kRowsPrunedAtOnce;
  });
}

Result<OwnerStore::Statement> OwnerStore::prepare(const char* sql) {
  sqlite3_stmt* prepared = nullptr;
  const int status = sqlite3_prepare_v2(connection_.get(), sql, -1, &prepared, nullptr);
  return check(status).map([prepared] { return Statement(prepared); });
}

Result<int64_t> OwnerStore::ask(const char* sql) {
  return prepare(sql).and_then([this](const Statement& statement) {
    sqlite3_step(statement.get());
    const int64_t value = sqlite3_column_int64(statement.get(), 0);
    return check(sqlite3_reset(statement.get())).map([value] { return value; });
  });
}

Result<void> OwnerStore::execute(const char* sql) {
  return check(sqlite3_exec(connection_.get(), sql, nullptr, nullptr, nullptr));
}

Result<void> OwnerStore::check(int status) {
  if (status == SQLITE_OK) {
    return {};
  }
  is_foreign_ = status == SQLITE_NOTADB || status == SQLITE_CORRUPT;
  return fail(fmt::format("cannot use {}: {}", name_, sqlite3_errmsg(connection_.get())));
}

} // namespace warmgate::gateway
