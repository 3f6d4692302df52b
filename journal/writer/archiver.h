#pragma once

#include <condition_variable>
#include <cstdint>
#include <functional>
#include <mutex>
#include <stop_token>

#include "journal/format/encode.h"
#include "journal/format/layout.h"
#include "journal/writer/writer.h"

namespace warmgate::journal {

// Looks after closed files, on a thread of its own: removes those older than `retain`,
// compresses the others and gives each its id filter. It keeps no state but the folder's, so work
// that a stop or a crash cuts off is simply done again.
class Archiver {
public:
  using Record = std::function<void(const FileRemoved& record, OnSynced on_synced)>;

  Archiver(const WriterOptions& options, Record record)
      : options_(options), record_(std::move(record)) {}

  // From any thread: all files before the one that starts at `seq` are closed.
  void setCurrentFile(int64_t seq);
  void run(const std::stop_token& stop);

private:
  struct Expiry {
    size_t files = 0;          // How many of the oldest files have expired.
    Duration until_the_next{}; // The time until another file expires.
  };

  struct DatedFile {
    int64_t seq = -1;
    int64_t latest_us = 0;
  };

  // Returns how long to wait before the next round, unless a file is closed first.
  Result<Duration> tend(int64_t current_seq, const std::stop_token& stop);
  // For these two, the last of `files` is the one that stays.
  Result<Expiry> findExpired(std::span<const std::filesystem::path> files,
                             const std::stop_token& stop);
  Result<void> remove(std::span<const std::filesystem::path> files, const std::stop_token& stop);
  Result<int64_t> latestTimeIn(const std::filesystem::path& file, const std::stop_token& stop);
  Result<void> archive(const std::filesystem::path& file, const std::stop_token& stop) const;

  const WriterOptions& options_;
  const Record record_;
  std::mutex mutex_;
  std::condition_variable_any changed_;
  int64_t current_seq_ = -1;        // Until the run has a file.
  int64_t archived_before_seq_ = 0; // These two are the thread's own.
  DatedFile dated_;                 // The last that was read for its age.
};

} // namespace warmgate::journal
