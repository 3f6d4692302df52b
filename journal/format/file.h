#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <span>
#include <string>
#include <string_view>
#include <utility>

#include "config/base/result.h"

namespace warmgate::journal {

// An open file or folder. Each error names the path, the action and the system's cause.
class File {
public:
  struct Written {
    size_t bytes = 0;
    std::string error; // Empty if all was written.
  };

  // `flags` are those of open(2). A new file gets mode 0600.
  static Result<File> open(const std::filesystem::path& path, int flags);

  File(File&& other) noexcept : path_(std::move(other.path_)), fd_(std::exchange(other.fd_, -1)) {}
  File& operator=(File&&) = delete;
  ~File();

  const std::filesystem::path& path() const { return path_; }
  Result<uint64_t> size() const;
  // Fills `buffer`, or as much of it as the file has, and returns that part.
  Result<std::string_view> readAt(uint64_t offset, std::span<char> buffer) const;
  [[nodiscard]] Written writeAt(uint64_t offset, std::string_view bytes) const;
  Result<void> writeAllAt(uint64_t offset, std::string_view bytes) const;
  Result<void> truncate(uint64_t size) const;
  Result<void> sync() const;
  // False if another holds the lock. It is released on close, and so by a crash too.
  Result<bool> tryLock() const;
  // Waits for the lock.
  void lock() const;
  // Whether another holds the lock. Asking does not keep anyone from taking it.
  bool isLocked() const;

private:
  File(std::filesystem::path path, int fd) : path_(std::move(path)), fd_(fd) {}

  std::filesystem::path path_;
  int fd_;
};

// "cannot ACTION PATH: CAUSE".
std::string describeFailure(std::string_view action, const std::filesystem::path& path, int error);

// A file that is absent already is no failure.
Result<void> removeFile(const std::filesystem::path& path);

// Where `writeAtomically` puts the file meanwhile. No pattern that matches `path` is likely to
// match it.
std::filesystem::path partPath(const std::filesystem::path& path);

// Has `fill` write a new file, which takes the name `path` only once it is whole and synced.
Result<void> writeAtomically(const std::filesystem::path& path,
                             const std::function<Result<void>(const File&)>& fill);

} // namespace warmgate::journal
