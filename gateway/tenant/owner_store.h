#pragma once

#include <filesystem>
#include <memory>
#include <span>

#include "config/base/result.h"
#include "gateway/tenant/owner.h"
#include "journal/writer/folder.h"

struct sqlite3;
struct sqlite3_stmt;

namespace warmgate::gateway {

// The SQLite file of owners. One thread at a time may use it, and each call may wait for the disk.
class OwnerStore {
public:
  struct Row {
    StoredId id;
    Owner owner;
    int64_t used_at = 0; // In seconds from the epoch.
  };

  // Makes the file if there is none.
  static Result<OwnerStore, journal::OpenFailure> open(const std::filesystem::path& path);

  // Writes the rows in one synced transaction.
  Result<void> write(std::span<const Row> rows);
  Result<std::optional<Row>> find(StoredId id);
  // Removes some of the rows that were last used before then. True if there may be more.
  Result<bool> prune(int64_t before);

private:
  struct Close {
    void operator()(sqlite3* connection) const;
    void operator()(sqlite3_stmt* statement) const;
  };
  using Statement = std::unique_ptr<sqlite3_stmt, Close>;

  Result<void> prepareFile();
  Result<Statement> prepare(const char* sql);
  Result<int64_t> ask(const char* sql);
  Result<void> execute(const char* sql);
  Result<void> check(int status);

  std::string name_;
  std::unique_ptr<sqlite3, Close> connection_;
  bool is_foreign_ = false; // The file is damaged, or is not of a version that this release reads.
};

} // namespace warmgate::gateway
