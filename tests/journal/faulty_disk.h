#pragma once

#include <filesystem>
#include <functional>
#include <map>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include <sys/types.h>

namespace warmgate::journal {

// While it lives, the journal's writes, truncations and syncs pass through it, by the chain's
// --wrap. It can make any of them fail, and knows what a power cut would leave:
//
// - A change to a file is safe after that file's sync; a change of names, after the folder's.
// - Of the changes that are not safe, none, all, the first half, or all but that half survive.
//   Where a write is lost before one that is not, the file has zeros.
// - A sync that fails loses its changes for good, and a later sync does not say so, as in Linux.
class FaultyDisk {
public:
  enum class Fault {
    ShortWrites, // Each write takes part of its bytes.
    Full,        // One write takes half; then no file can grow.
    IoErrors,    // Everything fails.
    SyncErrors,
  };
  enum class Survives { None, All, FirstHalf, SecondHalf };
  using Image = std::map<std::string, std::string>; // Contents by name.

  explicit FaultyDisk(std::filesystem::path dir);
  ~FaultyDisk();

  // For `count` operations, after the next `after`.
  void inject(Fault fault, size_t after, size_t count);
  void heal() { inject(Fault::Full, 0, 0); }
  size_t operations() const;
  Image afterPowerCut(Survives survives) const;
  // It is called before each operation, and may ask for `afterPowerCut`.
  void beforeEachOperation(std::function<void()> observe);

  ssize_t write(int fd, std::string_view bytes, off_t offset);
  int truncate(int fd, off_t size);
  int sync(int fd);

private:
  struct Change {
    size_t offset = 0;
    std::optional<std::string> bytes; // Absent for a truncation.
  };

  struct Inode {
    int pin = -1; // So that its number is not given to another file.
    std::string safe;
    std::vector<Change> unsafe;
  };

  std::optional<Fault> beginOperation();
  Inode& inodeOf(const std::filesystem::path& path) const;
  std::map<std::string, Inode*> names() const;
  static std::string survivorOf(const Inode& inode, Survives survives);

  const std::filesystem::path dir_;
  mutable std::recursive_mutex mutex_;
  mutable std::map<ino_t, Inode> inodes_;
  std::map<std::string, Inode*> safe_names_;
  std::function<void()> observe_;
  size_t operations_ = 0;
  Fault fault_ = Fault::Full;
  size_t fault_from_ = 0;
  size_t fault_until_ = 0;
};

} // namespace warmgate::journal
