#include "journal/writer/folder.h"

#include <cerrno>
#include <string>

#include <fcntl.h>
#include <fmt/core.h>
#include <unistd.h>

#include "journal/format/layout.h"
#include "journal/format/text.h"

namespace warmgate::journal {
namespace {

namespace fs = std::filesystem;

OpenFailure ofTheDisk(std::string cause) {
  return {std::move(cause), true};
}

Result<void, OpenFailure> createPrivately(const fs::path& dir) {
  std::error_code error;
  const bool created = fs::create_directories(dir, error);
  if (error) {
    return fail(OpenFailure{
        fmt::format("cannot create the journal folder {}: {}; journal.dir can name another",
                    printable(dir.native()), error.message()),
        error.value() == ENOSPC || error.value() == EDQUOT || error.value() == EIO});
  }
  // A folder with something in it may serve others too, so its mode is not ours to change. A
  // mounted volume may refuse the change; the files are private either way.
  if (fs::is_empty(dir, error)) {
    fs::permissions(dir, fs::perms::owner_all, error);
  }
  if (access(dir.c_str(), R_OK | W_OK | X_OK) != 0) {
    return fail(OpenFailure{describeFailure("write in", dir, errno)});
  }
  return (created ? File::open(dir / "..", O_RDONLY).and_then(&File::sync) : Result<void>())
      .map_error(ofTheDisk);
}

} // namespace

Result<Folder, OpenFailure> Folder::lock(const fs::path& dir) {
  auto folder =
      createPrivately(dir).and_then([&] { return File::open(dir, O_RDONLY).map_error(ofTheDisk); });
  if (!folder) {
    return fail(folder.error());
  }
  auto lock = File::open(lockPath(dir), O_RDWR | O_CREAT);
  if (!lock) {
    // The folder is writable, so only the disk can keep a file from being made there.
    return fail(OpenFailure{lock.error(), access(lockPath(dir).c_str(), F_OK) != 0});
  }
  const auto locked = lock->tryLock();
  if (!locked) {
    return fail(OpenFailure{locked.error()});
  }
  if (!*locked) {
    return fail(
        OpenFailure{fmt::format("the journal folder {} is locked: another process is writing it, "
                                "and each gateway needs a folder of its own",
                                printable(dir.native()))});
  }
  return Folder(std::move(*folder), std::move(*lock));
}

bool Folder::lockAgain(int64_t next_seq) {
  auto lock = File::open(lockPath(path()), O_RDWR);
  if (!lock || !lock->tryLock().value_or(false) ||
      access((path() / fileName(next_seq)).c_str(), F_OK) == 0) {
    return false;
  }
  lock_.emplace(std::move(*lock));
  return true;
}

Result<File> Folder::createFile(int64_t seq) const {
  auto file = File::open(path() / fileName(seq), O_WRONLY | O_CREAT | O_EXCL);
  if (!file) {
    return file;
  }
  if (const auto synced = dir_.sync(); !synced) {
    std::ignore = removeFile(file->path());
    return fail(synced.error());
  }
  return file;
}

} // namespace warmgate::journal
