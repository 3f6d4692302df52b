#pragma once

#include <filesystem>
#include <functional>
#include <string_view>

#include "config/result.h"
#include "journal/chain.h"
#include "journal/file.h"

namespace warmgate::journal {

// A journal's folder, held by its one writer.
class Folder {
public:
  using Warn = std::function<void(std::string_view message)>;

  // Creates the folder if need be, and locks it.
  static Result<Folder> lock(const std::filesystem::path& dir);

  // Finds where the chain ends, from the last line alone. A torn line is set aside first.
  Result<Link> recover(Linker& linker, const Warn& warn) const;

  // Creates the file whose first record will carry `seq`.
  Result<File> createFile(int64_t seq) const;

private:
  Folder(File dir, File lock) : dir_(std::move(dir)), lock_(std::move(lock)) {}

  // Returns the size that is left.
  Result<uint64_t> setTornTailAside(const File& file, const Warn& warn) const;

  File dir_;
  File lock_;
};

} // namespace warmgate::journal
