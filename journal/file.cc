#include "journal/file.h"

#include <algorithm>
#include <cerrno>
#include <system_error>

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "journal/text.h"

namespace warmgate::journal {
namespace {

std::string describe(std::string_view action, const std::filesystem::path& path, int error) {
  return fmt::format("cannot {} {}: {}", action, printable(path.native()),
                     std::generic_category().message(error));
}

} // namespace

Result<File> File::open(const std::filesystem::path& path, int flags) {
  const int fd = ::open(path.c_str(), flags | O_CLOEXEC, S_IRUSR | S_IWUSR);
  if (fd < 0) {
    return fail(describe("open", path, errno));
  }
  return File(path, fd);
}

File::~File() {
  if (fd_ >= 0) {
    ::close(fd_);
  }
}

Result<uint64_t> File::size() const {
  struct stat status {};
  if (::fstat(fd_, &status) != 0) {
    return fail(describe("examine", path_, errno));
  }
  return static_cast<uint64_t>(status.st_size);
}

Result<std::string_view> File::readAt(uint64_t offset, std::span<char> buffer) const {
  size_t filled = 0;
  while (filled < buffer.size()) {
    const ssize_t count = TEMP_FAILURE_RETRY(::pread(
        fd_, buffer.data() + filled, buffer.size() - filled, static_cast<off_t>(offset + filled)));
    if (count < 0) {
      return fail(describe("read", path_, errno));
    }
    if (count == 0) {
      break;
    }
    filled += count;
  }
  return std::string_view(buffer.data(), filled);
}

File::Written File::write(std::string_view bytes) const {
  size_t done = 0;
  while (done < bytes.size()) {
    const ssize_t count =
        TEMP_FAILURE_RETRY(::write(fd_, bytes.data() + done, bytes.size() - done));
    if (count <= 0) {
      return {done, describe("write", path_, count == 0 ? EIO : errno)};
    }
    done += count;
  }
  return {done, {}};
}

Result<void> File::truncate(uint64_t size) const {
  if (TEMP_FAILURE_RETRY(::ftruncate(fd_, static_cast<off_t>(size))) != 0) {
    return fail(describe("truncate", path_, errno));
  }
  return {};
}

Result<void> File::sync() const {
  if (TEMP_FAILURE_RETRY(::fsync(fd_)) != 0) {
    return fail(describe("sync", path_, errno));
  }
  return {};
}

Result<bool> File::tryLock() const {
  if (::flock(fd_, LOCK_EX | LOCK_NB) == 0) {
    return true;
  }
  if (errno == EWOULDBLOCK) {
    return false;
  }
  return fail(describe("lock", path_, errno));
}

Result<std::vector<std::filesystem::path>> listFiles(const std::filesystem::path& dir) {
  std::vector<std::filesystem::path> files;
  std::error_code error;
  for (std::filesystem::directory_iterator entry(dir, error), end; !error && entry != end;
       entry.increment(error)) {
    // As in a shell's `*.jsonl`, hidden files are not part of the journal.
    const std::string name = entry->path().filename();
    if (name.ends_with(".jsonl") && !name.starts_with('.')) {
      files.push_back(entry->path());
    }
  }
  if (error) {
    return fail(describe("list", dir, error.value()));
  }
  std::sort(files.begin(), files.end());
  return files;
}

} // namespace warmgate::journal
