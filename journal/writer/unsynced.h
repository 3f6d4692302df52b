#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "config/base/result.h"
#include "journal/format/file.h"
#include "journal/writer/writer.h"

namespace warmgate::journal {

// What has been written to the current file and not yet synced, and those who wait for that.
//
// After a failed sync Linux treats the pages as clean, and a second sync succeeds without writing
// them. So the bytes are kept until a sync has succeeded, and after a failure are written again.
class Unsynced {
public:
  // These three are for the thread that writes. The file may change only when all is synced.
  void add(const std::shared_ptr<const File>& file, uint64_t offset, std::string_view lines);
  void await(OnSynced on_synced);
  size_t bytes() const { return bytes_; }

  // From any thread. Covers all that was added before the call, and tells those who waited for it.
  Result<void> sync();
  bool isFailing() const { return failing_; }

private:
  struct Stretch {
    std::shared_ptr<const File> file;
    uint64_t offset = 0;
    std::string lines;
    std::vector<OnSynced> waiters;
  };

  void takeAdded();

  std::mutex added_mutex_;
  Stretch added_;
  std::mutex sync_mutex_;
  Stretch syncing_;
  std::atomic<size_t> bytes_{0};
  std::atomic<bool> failing_{false};
};

} // namespace warmgate::journal
