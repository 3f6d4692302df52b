// Preloaded into a gateway, this makes its disk and its wall clock misbehave while certain files
// exist in the folder that WARMGATE_FAULTS names:
//
//   full         writes to the journal's files fail with ENOSPC
//   sync-fails   syncs of them fail with EIO
//   sync-stalls  syncs of them wait; `stalled` appears once one does
//   clock        the wall clock is off by this symbolic link's target, in seconds
#include <array>
#include <cerrno>
#include <climits>
#include <cstdio>
#include <cstdlib>
#include <ctime>
#include <string_view>

#include <fcntl.h>
#include <sys/syscall.h>
#include <unistd.h>

namespace {

using Path = std::array<char, PATH_MAX>;

// A sanitizer's runtime asks for the time before it can allocate, so nothing here does.
Path switchFor(const char* name) {
  const char* folder = std::getenv("WARMGATE_FAULTS");
  Path path{};
  if (folder != nullptr) {
    std::snprintf(path.data(), path.size(), "%s/%s", folder, name);
  }
  return path;
}

bool isOn(const char* name) {
  return access(switchFor(name).data(), F_OK) == 0;
}

Path targetOf(const Path& link) {
  Path target{};
  syscall(SYS_readlinkat, AT_FDCWD, link.data(), target.data(), target.size() - 1);
  return target;
}

bool isJournal(int fd) {
  Path link{};
  std::snprintf(link.data(), link.size(), "/proc/self/fd/%d", fd);
  return std::string_view(targetOf(link).data()).ends_with(".jsonl");
}

int failWith(int error) {
  errno = error;
  return -1;
}

} // namespace

// NOLINTBEGIN(readability-identifier-naming)
extern "C" ssize_t pwrite(int fd, const void* bytes, size_t count, off_t offset) {
  return isJournal(fd) && isOn("full") ? failWith(ENOSPC)
                                       : syscall(SYS_pwrite64, fd, bytes, count, offset);
}

extern "C" int fsync(int fd) {
  while (isJournal(fd) && isOn("sync-stalls")) {
    close(creat(switchFor("stalled").data(), 0600));
    usleep(5000);
  }
  return isJournal(fd) && isOn("sync-fails") ? failWith(EIO)
                                             : static_cast<int>(syscall(SYS_fsync, fd));
}

extern "C" int clock_gettime(clockid_t clock, timespec* time) noexcept {
  const auto status = static_cast<int>(syscall(SYS_clock_gettime, clock, time));
  if (clock == CLOCK_REALTIME) {
    const int error = errno;
    time->tv_sec += std::atol(targetOf(switchFor("clock")).data());
    errno = error;
  }
  return status;
}
// NOLINTEND(readability-identifier-naming)
