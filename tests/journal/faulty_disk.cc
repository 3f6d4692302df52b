#include "tests/journal/faulty_disk.h"

#include <atomic>
#include <cerrno>
#include <utility>

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

// NOLINTBEGIN(readability-identifier-naming)
extern "C" {
ssize_t __real_pwrite(int fd, const void* bytes, size_t count, off_t offset);
int __real_ftruncate(int fd, off_t size);
int __real_fsync(int fd);
}
// NOLINTEND(readability-identifier-naming)

namespace warmgate::journal {
namespace {

namespace fs = std::filesystem;

std::atomic<FaultyDisk*> active_disk{nullptr};

fs::path pathOf(int fd) {
  return "/proc/self/fd/" + std::to_string(fd);
}

int failWith(int error) {
  errno = error;
  return -1;
}

} // namespace

FaultyDisk::FaultyDisk(fs::path dir) : dir_(std::move(dir)) {
  active_disk = this;
}

FaultyDisk::~FaultyDisk() {
  active_disk = nullptr;
  for (const auto& [number, inode] : inodes_) {
    close(inode.pin);
  }
}

void FaultyDisk::inject(Fault fault, size_t after, size_t count) {
  const std::lock_guard lock(mutex_);
  fault_ = fault;
  fault_from_ = operations_ + after;
  fault_until_ = fault_from_ + count;
}

size_t FaultyDisk::operations() const {
  const std::lock_guard lock(mutex_);
  return operations_;
}

void FaultyDisk::beforeEachOperation(std::function<void()> observe) {
  const std::lock_guard lock(mutex_);
  observe_ = std::move(observe);
}

std::optional<FaultyDisk::Fault> FaultyDisk::beginOperation() {
  if (observe_) {
    observe_();
  }
  const size_t number = operations_++;
  return number >= fault_from_ && number < fault_until_ ? std::optional(fault_) : std::nullopt;
}

FaultyDisk::Inode& FaultyDisk::inodeOf(const fs::path& path) const {
  const int pin = open(path.c_str(), O_PATH | O_CLOEXEC);
  struct stat status {};
  fstat(pin, &status);
  const auto [inode, is_new] = inodes_.try_emplace(status.st_ino, Inode{pin});
  if (!is_new) {
    close(pin);
  }
  return inode->second;
}

// Another thread may rename or remove a file meanwhile, so it looks until it sees no change.
std::map<std::string, FaultyDisk::Inode*> FaultyDisk::names() const {
  std::map<std::string, Inode*> earlier;
  while (true) {
    std::map<std::string, Inode*> names;
    std::error_code error;
    for (const fs::path& path : fs::directory_iterator(dir_, error)) {
      names[path.filename()] = &inodeOf(path);
    }
    if (std::exchange(earlier, names) == names) {
      return names;
    }
  }
}

ssize_t FaultyDisk::write(int fd, std::string_view bytes, off_t offset) {
  const std::lock_guard lock(mutex_);
  const std::optional<Fault> fault = beginOperation();
  const bool full = fault == Fault::Full && offset + bytes.size() > fs::file_size(pathOf(fd));
  if (fault == Fault::IoErrors || (full && operations_ > fault_from_ + 1)) {
    return failWith(full ? ENOSPC : EIO);
  }
  if (full || fault == Fault::ShortWrites) {
    bytes = bytes.substr(0, bytes.size() / 2 + 1);
  }
  inodeOf(pathOf(fd)).unsafe.push_back({static_cast<size_t>(offset), std::string(bytes)});
  return __real_pwrite(fd, bytes.data(), bytes.size(), offset);
}

int FaultyDisk::truncate(int fd, off_t size) {
  const std::lock_guard lock(mutex_);
  if (beginOperation() == Fault::IoErrors) {
    return failWith(EIO);
  }
  inodeOf(pathOf(fd)).unsafe.push_back({static_cast<size_t>(size)});
  return __real_ftruncate(fd, size);
}

int FaultyDisk::sync(int fd) {
  const std::lock_guard lock(mutex_);
  const std::optional<Fault> fault = beginOperation();
  const bool fails = fault == Fault::IoErrors || fault == Fault::SyncErrors;
  if (!fs::is_directory(pathOf(fd))) {
    Inode& inode = inodeOf(pathOf(fd));
    if (fails) {
      std::erase_if(inode.unsafe, [](const Change& change) { return change.bytes.has_value(); });
    } else {
      inode.safe = survivorOf(inode, Survives::All);
      inode.unsafe.clear();
    }
  } else if (!fails && fs::equivalent(pathOf(fd), dir_)) {
    safe_names_ = names();
  }
  return fails ? failWith(EIO) : 0;
}

std::string FaultyDisk::survivorOf(const Inode& inode, Survives survives) {
  std::string text = inode.safe;
  if (survives == Survives::None) {
    return text;
  }
  for (const auto& [offset, bytes] : inode.unsafe) {
    text.resize(bytes ? std::max(text.size(), offset + bytes->size()) : offset);
    if (bytes) {
      text.replace(offset, bytes->size(), *bytes);
    }
  }
  const size_t safe = std::min(inode.safe.size(), text.size());
  const size_t half = (text.size() - safe) / 2;
  if (survives == Survives::FirstHalf) {
    text.resize(safe + half);
  } else if (survives == Survives::SecondHalf) {
    text.replace(safe, half, half, '\0');
  }
  return text;
}

FaultyDisk::Image FaultyDisk::afterPowerCut(Survives survives) const {
  const std::lock_guard lock(mutex_);
  const bool keeps_new_names = survives == Survives::All || survives == Survives::FirstHalf;
  Image image;
  for (const auto& [name, inode] : keeps_new_names ? names() : safe_names_) {
    image[name] = survivorOf(*inode, survives);
  }
  return image;
}

// NOLINTBEGIN(readability-identifier-naming)
extern "C" ssize_t __wrap_pwrite(int fd, const void* bytes, size_t count, off_t offset) {
  FaultyDisk* disk = active_disk;
  return disk != nullptr ? disk->write(fd, {static_cast<const char*>(bytes), count}, offset)
                         : __real_pwrite(fd, bytes, count, offset);
}

extern "C" int __wrap_ftruncate(int fd, off_t size) {
  FaultyDisk* disk = active_disk;
  return disk != nullptr ? disk->truncate(fd, size) : __real_ftruncate(fd, size);
}

extern "C" int __wrap_fsync(int fd) {
  FaultyDisk* disk = active_disk;
  return disk != nullptr ? disk->sync(fd) : __real_fsync(fd);
}
// NOLINTEND(readability-identifier-naming)

} // namespace warmgate::journal
