#include "journal/format/file.h"

#include <algorithm>
#include <cerrno>
#include <system_error>

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "journal/format/text.h"

namespace warmgate::journal {

std::string describeFailure(std::string_view action, const std::filesystem::path& path, int error) {
  return fmt::format("cannot {} {}: {}", action, printable(path.native()),
                     std::generic_category().message(error));
}

Result<File> File::open(const std::filesystem::path& path, int flags) {
  const int fd = ::open(path.c_str(), flags | O_CLOEXEC, S_IRUSR | S_IWUSR);
  if (fd < 0) {
    return fail(describeFailure("open", path, errno));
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
    return fail(describeFailure("examine", path_, errno));
  }
  return static_cast<uint64_t>(status.st_size);
}

Result<std::string_view> File::readAt(uint64_t offset, std::span<char> buffer) const {
  size_t filled = 0;
  while (filled < buffer.size()) {
    const ssize_t count = TEMP_FAILURE_RETRY(::pread(
        fd_, buffer.data() + filled, buffer.size() - filled, static_cast<off_t>(offset + filled)));
    if (count < 0) {
      return fail(describeFailure("read", path_, errno));
    }
    if (count == 0) {
      break;
    }
    filled += count;
  }
  return std::string_view(buffer.data(), filled);
}

File::Written File::writeAt(uint64_t offset, std::string_view bytes) const {
  size_t done = 0;
  while (done < bytes.size()) {
    const ssize_t count = TEMP_FAILURE_RETRY(
        ::pwrite(fd_, bytes.data() + done, bytes.size() - done, static_cast<off_t>(offset + done)));
    if (count <= 0) {
      return {done, describeFailure("write", path_, count == 0 ? EIO : errno)};
    }
    done += count;
  }
  return {done, {}};
}

Result<void> File::writeAllAt(uint64_t offset, std::string_view bytes) const {
  Written written = writeAt(offset, bytes);
  return written.error.empty() ? Result<void>() : fail(std::move(written.error));
}

Result<void> File::truncate(uint64_t size) const {
  if (TEMP_FAILURE_RETRY(::ftruncate(fd_, static_cast<off_t>(size))) != 0) {
    return fail(describeFailure("truncate", path_, errno));
  }
  return {};
}

Result<void> File::sync() const {
  if (TEMP_FAILURE_RETRY(::fsync(fd_)) != 0) {
    return fail(describeFailure("sync", path_, errno));
  }
  return {};
}

Result<bool> File::tryLock() const {
  if (::flock(fd_, LOCK_EX | LOCK_NB) == 0) {
    // flock(2) cannot be tested without taking it, so also set an OFD lock, which readers can test.
    struct flock whole {
      .l_type = F_WRLCK
    };
    ::fcntl(fd_, F_OFD_SETLK, &whole);
    return true;
  }
  if (errno == EWOULDBLOCK) {
    return false;
  }
  return fail(describeFailure("lock", path_, errno));
}

void File::lock() const {
  while (::flock(fd_, LOCK_EX) != 0 && errno == EINTR) {
  }
}

bool File::isLocked() const {
  struct flock whole {
    .l_type = F_RDLCK
  };
  return ::fcntl(fd_, F_OFD_GETLK, &whole) == 0 && whole.l_type != F_UNLCK;
}

Result<void> removeFile(const std::filesystem::path& path) {
  if (::unlink(path.c_str()) != 0 && errno != ENOENT) {
    return fail(describeFailure("remove", path, errno));
  }
  return {};
}

std::filesystem::path partPath(const std::filesystem::path& path) {
  std::string name = path.filename();
  std::ranges::replace(name, '.', '-');
  return path.parent_path() / fmt::format(".{}.part", name);
}

Result<void> writeAtomically(const std::filesystem::path& path,
                             const std::function<Result<void>(const File&)>& fill) {
  const std::filesystem::path part = partPath(path);
  // A leftover file may be a link, or have another mode.
  std::ignore = removeFile(part);
  auto written = File::open(part, O_WRONLY | O_CREAT | O_EXCL).and_then([&](const File& file) {
    return fill(file).and_then([&] { return file.sync(); });
  });
  if (written && ::rename(part.c_str(), path.c_str()) != 0) {
    written = fail(describeFailure("create", path, errno));
  }
  if (!written) {
    std::ignore = removeFile(part);
    return written;
  }
  return File::open(path.has_parent_path() ? path.parent_path() : ".", O_RDONLY)
      .and_then(&File::sync);
}

} // namespace warmgate::journal
