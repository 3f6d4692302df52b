#pragma once

#include <filesystem>
#include <optional>

#include "config/base/result.h"
#include "journal/format/file.h"

namespace warmgate::journal {

// Why a run cannot begin.
struct OpenFailure {
  std::string cause;
  bool is_disks_fault = false; // If so, a later attempt may succeed.
};

// A journal's folder, held by its one writer.
class Folder {
public:
  // Creates the folder if need be, and locks it.
  static Result<Folder, OpenFailure> lock(const std::filesystem::path& dir);

  const std::filesystem::path& path() const { return dir_.path(); }
  // Lets another process take it.
  void unlock() { lock_.reset(); }
  // False if another process has it, or has written the file that would come next.
  bool lockAgain(int64_t next_seq);

  // Creates the file whose first record will carry `seq`.
  Result<File> createFile(int64_t seq) const;

private:
  Folder(File dir, File lock) : dir_(std::move(dir)), lock_(std::move(lock)) {}

  File dir_;
  std::optional<File> lock_;
};

} // namespace warmgate::journal
