#include "tools/trial/folder.h"

#include <cerrno>
#include <system_error>

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>

#include "config/units.h"

namespace warmgate::trial {
namespace {

constexpr size_t kFlushBytes = 64 * kKiB;

tl::unexpected<std::string> cannot(std::string_view verb, const std::filesystem::path& path) {
  const std::string why = std::generic_category().message(errno);
  return fail(fmt::format("cannot {} {}: {}", verb, path.string(), why));
}

} // namespace

Result<void> makeFolder(const std::filesystem::path& path) {
  if (mkdir(path.c_str(), S_IRWXU) == 0) {
    return {};
  }
  if (errno == EEXIST) {
    return fail(path.string() + " exists; each trial needs a new folder");
  }
  return cannot("create", path);
}

Result<OutputFile> OutputFile::create(const std::filesystem::path& path) {
  net::Fd fd(open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, S_IRUSR | S_IWUSR));
  if (!fd) {
    return cannot("create", path);
  }
  return OutputFile(path, std::move(fd));
}

Result<void> OutputFile::append(std::string_view text) {
  pending_ += text;
  return pending_.size() < kFlushBytes ? Result<void>() : flush();
}

Result<void> OutputFile::flush() {
  while (!pending_.empty()) {
    const ssize_t written = write(fd_.get(), pending_.data(), pending_.size());
    if (written >= 0) {
      pending_.erase(0, static_cast<size_t>(written));
    } else if (errno != EINTR) {
      return cannot("write", path_);
    }
  }
  return {};
}

} // namespace warmgate::trial
