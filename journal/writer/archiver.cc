#include "journal/writer/archiver.h"

#include <algorithm>

#include <fcntl.h>
#include <fmt/core.h>

#include "config/base/wall_time.h"
#include "journal/format/text.h"
#include "journal/reader/id_filter.h"
#include "journal/reader/reader.h"

namespace warmgate::journal {
namespace {

namespace fs = std::filesystem;

// The longest sleep, so that failures are retried and clock changes are noticed.
constexpr Duration kMaxRest = std::chrono::minutes(1);
// Each removal puts a record in the queue, so their number is bounded.
constexpr size_t kMaxRemovedAtOnce = 256;

Result<ParsedRecord> headOf(const fs::path& file) {
  auto head = firstRecordOf(file);
  if (head && !*head) {
    return fail(fmt::format("the first line of {} is no record", printable(file.native())));
  }
  return std::move(head).map([](auto&& found) { return std::move(*found); });
}

// The records are removed last, so that a crash cannot leave orphaned side files.
Result<void> removeWithCompanions(const fs::path& file) {
  for (const fs::path& path :
       {partPath(filterPath(file)), partPath(compressedPath(file)), filterPath(file),
        tornPath(file), compressedPath(file), plainPath(file)}) {
    if (auto removed = removeFile(path); !removed) {
      return removed;
    }
  }
  // A power cut must not bring a file back from before a gap.
  return File::open(file.parent_path(), O_RDONLY).and_then(&File::sync);
}

// Tracks whether a set of records was synced. The writer may report after the waiter has gone.
struct Receipts {
  std::mutex mutex;
  std::condition_variable_any changed;
  size_t answers = 0;
  bool all_synced = true;
};

} // namespace

void Archiver::setCurrentFile(int64_t seq) {
  const std::lock_guard lock(mutex_);
  if (std::exchange(current_seq_, seq) != seq) {
    changed_.notify_one();
  }
}

void Archiver::run(const std::stop_token& stop) {
  std::string last_error;
  std::unique_lock lock(mutex_);
  changed_.wait(lock, stop, [this] { return current_seq_ >= 0; });
  while (!stop.stop_requested()) {
    const int64_t seq = current_seq_;
    lock.unlock();
    const Result<Duration> rest = tend(seq, stop);
    const std::string error = rest || stop.stop_requested() ? "" : rest.error();
    if (std::exchange(last_error, error) != error && !error.empty()) {
      options_.warn(error + "; the journal's closed files are left as they are for now");
    }
    lock.lock();
    changed_.wait_for(lock, stop, rest.value_or(kMaxRest), [&] { return current_seq_ != seq; });
  }
}

Result<Duration> Archiver::tend(int64_t current_seq, const std::stop_token& stop) {
  auto listed = listFiles(options_.settings.dir);
  if (!listed) {
    return fail(listed.error());
  }
  std::erase_if(*listed, [current_seq](const fs::path& file) {
    return firstSeqOf(file).value_or(current_seq + 1) > current_seq;
  });
  const std::span<const fs::path> files = *listed;
  if (files.empty() || firstSeqOf(files.back()) != current_seq) {
    return fail("the journal's current file has been moved or removed");
  }
  // One file's trouble does not hold up the others.
  const Result<Expiry> expiry = findExpired(files, stop);
  const size_t expired = expiry ? expiry->files : 0;
  Result<void> outcome =
      expiry.and_then([&](auto) { return remove(files.first(expired + 1), stop); });
  bool all_archived = true;
  for (const fs::path& file : files.subspan(expired, files.size() - expired - 1)) {
    if (firstSeqOf(file) >= archived_before_seq_ && !stop.stop_requested()) {
      const Result<void> archived = archive(file, stop);
      all_archived = all_archived && archived;
      outcome = outcome ? archived : outcome;
    }
  }
  archived_before_seq_ = all_archived ? current_seq : archived_before_seq_;
  return outcome.map([&] { return expiry->until_the_next; });
}

// Future timestamps come from a wrong clock. They are ignored, or the file would never expire.
Result<int64_t> Archiver::latestTimeIn(const fs::path& file, const std::stop_token& stop) {
  if (firstSeqOf(file) == dated_.seq) {
    return dated_.latest_us;
  }
  const int64_t now_us = wallMicros();
  int64_t latest_us = 0;
  const auto read = readRecords({&file, 1}, [&](const ParsedRecord& record) {
    latest_us = record.timestamp() <= now_us ? std::max(latest_us, record.timestamp()) : latest_us;
    return !stop.stop_requested();
  });
  if (!read || stop.stop_requested()) {
    return fail(read ? "retention was stopped" : read.error());
  }
  dated_ = {firstSeqOf(file).value_or(-1), latest_us};
  return latest_us;
}

// A file was closed when the next was opened. Since the clock may have been behind just then, the
// file's own records must be old too.
Result<Archiver::Expiry> Archiver::findExpired(std::span<const fs::path> files,
                                               const std::stop_token& stop) {
  Expiry expiry{.until_the_next = kMaxRest};
  if (!options_.settings.retain) {
    return expiry;
  }
  const auto newest = headOf(files.back());
  if (!newest) {
    return fail(newest.error());
  }
  const int64_t needed_seq = (*newest)["open_since_seq"].integer().value_or(newest->seq());
  const int64_t horizon_us = wallMicros() - options_.settings.retain->count();
  for (; expiry.files + 1 < files.size(); ++expiry.files) {
    const auto next = headOf(files[expiry.files + 1]);
    if (!next) {
      return fail(next.error());
    }
    if (next->seq() > needed_seq) {
      break; // Crash recovery needs this file to find unfinished calls.
    }
    const Result<int64_t> latest_us = next->timestamp() > horizon_us
                                          ? next->timestamp()
                                          : latestTimeIn(files[expiry.files], stop);
    if (!latest_us) {
      return fail(latest_us.error());
    }
    if (*latest_us > horizon_us || expiry.files == kMaxRemovedAtOnce) {
      const int64_t due_us = std::clamp(*latest_us, horizon_us, horizon_us + kMaxRest.count());
      expiry.until_the_next = Duration(due_us - horizon_us);
      break;
    }
  }
  return expiry;
}

Result<void> Archiver::remove(std::span<const fs::path> files, const std::stop_token& stop) {
  const size_t count = files.size() - 1;
  const auto receipts = std::make_shared<Receipts>();
  for (size_t i = 0; i < count; ++i) {
    // On a full disk, this makes room for the record.
    const auto next =
        removeFile(filterPath(files[i])).and_then([&] { return headOf(files[i + 1]); });
    if (!next) {
      return fail(next.error());
    }
    record_({plainPath(files[i]).filename().native(), firstSeqOf(files[i]).value_or(0), next->seq(),
             next->prev()},
            [receipts](bool synced) {
              const std::lock_guard lock(receipts->mutex);
              ++receipts->answers;
              receipts->all_synced = receipts->all_synced && synced;
              receipts->changed.notify_one();
            });
  }
  std::unique_lock lock(receipts->mutex);
  if (!receipts->changed.wait(lock, stop, [&] { return receipts->answers == count; }) ||
      !receipts->all_synced) {
    return fail("cannot record that old files are removed");
  }
  lock.unlock();
  for (const fs::path& file : files.first(count)) {
    if (auto removed = removeWithCompanions(file); !removed) {
      return removed;
    }
  }
  return {};
}

Result<void> Archiver::archive(const fs::path& file, const std::stop_token& stop) const {
  if (!options_.settings.compress || isCompressed(file)) {
    return IdFilter(file).isCurrent() ? Result<void>() : IdFilter::build(file, stop);
  }
  const fs::path packed = compressedPath(file);
  return File::open(file, O_RDONLY)
      .and_then([&](const File& from) {
        return writeAtomically(packed, [&](const File& to) { return compress(from, to, stop); });
      })
      .and_then([&] { return removeFile(file); })
      .and_then([&] { return IdFilter::build(packed, stop); });
}

} // namespace warmgate::journal
