#include "tools/trial/evidence/folder.h"

#include <cerrno>
#include <functional>
#include <system_error>

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>

#include "config/base/digest.h"
#include "config/base/units.h"

namespace warmgate::trial {
namespace {

constexpr size_t kFlushBytes = 64 * kKiB;
constexpr size_t kMaxReadBytes = 256 * kMiB;

tl::unexpected<std::string> cannot(std::string_view verb, const std::filesystem::path& path) {
  const std::string why = std::generic_category().message(errno);
  return fail(fmt::format("cannot {} {}: {}", verb, path.string(), why));
}

// `take` returns false to stop.
Result<void> readPieces(const std::filesystem::path& path,
                        const std::function<bool(std::string_view)>& take) {
  const net::Fd fd(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  std::string piece(kFlushBytes, '\0');
  while (fd) {
    const ssize_t size = read(fd.get(), piece.data(), piece.size());
    if (size < 0 && errno != EINTR) {
      break;
    }
    if (size == 0 || (size > 0 && !take({piece.data(), static_cast<size_t>(size)}))) {
      return {};
    }
  }
  return cannot("read", path);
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

Result<void> writeFile(const std::filesystem::path& path, std::string_view text) {
  return OutputFile::create(path).and_then([text](OutputFile file) {
    return file.append(text).and_then([&file] { return file.flush(); });
  });
}

Result<std::string> readFile(const std::filesystem::path& path) {
  std::string text;
  const auto read = readPieces(path, [&text](std::string_view piece) {
    text += piece;
    return text.size() <= kMaxReadBytes;
  });
  if (text.size() > kMaxReadBytes) {
    return fail(fmt::format("{} is larger than {}", path.string(), describeSize(kMaxReadBytes)));
  }
  return read.map([&text] { return std::move(text); });
}

Result<Json> readJsonFile(const std::filesystem::path& path) {
  return readFile(path).and_then([&path](const std::string& text) {
    return Json::parse(text).map_error(
        [&path](const std::string& why) { return path.string() + ": " + why; });
  });
}

Result<std::string> digestOfFile(const std::filesystem::path& path) {
  config::Digest digest;
  const auto read = readPieces(path, [&digest](std::string_view piece) {
    digest.add(piece);
    return true;
  });
  return read.map([&digest] { return digest.finish(); });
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
