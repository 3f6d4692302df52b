#include "journal/writer.h"

#include <csignal>
#include <mutex>
#include <random>
#include <thread>

#include <fmt/core.h>
#include <pthread.h>

#include "journal/appender.h"
#include "journal/encode.h"
#include "journal/folder.h"
#include "journal/queue.h"
#include "journal/syncer.h"

namespace warmgate::journal {
namespace {

// Half of what is promised (written within 100 ms, synced within 1 s); the rest is for the disk.
constexpr Duration kLinger = std::chrono::milliseconds(50);
constexpr Duration kSyncInterval = std::chrono::milliseconds(500);

// What an ending adds to the text of its beginning: every number at its longest, and usual names.
constexpr size_t kEndingMarginBytes = 2 * kKiB;

std::string newRunId() {
  std::random_device random;
  return fmt::format("{:08x}{:08x}", random(), random());
}

// The thread takes no signals: the process's own belong to its main thread, and a write past a
// file size limit must fail, not kill.
std::thread startThread(const char* name, std::function<void()> body) {
  sigset_t all;
  sigset_t before;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &before);
  std::thread thread(std::move(body));
  pthread_sigmask(SIG_SETMASK, &before, nullptr);
  pthread_setname_np(thread.native_handle(), name);
  return thread;
}

} // namespace

class Writer::Impl {
public:
  Impl(WriterOptions options, Folder folder, File file, Linker linker, const Link& link)
      : options_(std::move(options)), folder_(std::move(folder)),
        appender_(std::move(file), std::move(linker), link, newRunId()),
        queue_(options_.queue_bytes) {}

  ~Impl() {
    if (write_thread_.joinable()) {
      queue_.close();
      write_thread_.join();
      syncer_.stop();
      sync_thread_.join();
    }
  }

  Result<void> start() {
    if (const auto outcome = appender_.write(encode(RunOpened{options_.version})); outcome.lost) {
      return fail(outcome.error);
    }
    publish();
    write_thread_ = startThread("journal-write", [this] { writeUntilClosed(); });
    sync_thread_ =
        startThread("journal-sync", [this] { syncer_.run(kSyncInterval, [this] { sync(); }); });
    return {};
  }

  Reservation begin(std::string_view draft) {
    const size_t bytes = draft.size() + kEndingMarginBytes;
    return {queue_.push(draft, bytes) ? bytes : 0};
  }

  Queue& queue() { return queue_; }
  std::string_view run() const { return appender_.run(); }

  WriterStats stats() const {
    const uint64_t refused = queue_.dropped();
    const std::lock_guard lock(stats_mutex_);
    WriterStats stats = published_;
    stats.rows_dropped += refused;
    return stats;
  }

private:
  void writeUntilClosed() {
    Queue::Batch batch;
    while (!batch.last) {
      queue_.take(batch, kLinger);
      write(batch);
      publish();
      queue_.finish(batch);
    }
    closeRun();
    publish();
  }

  void write(const Queue::Batch& batch) {
    const uint64_t lost_before = lost_;
    for (const std::string& chunk : batch.chunks) {
      write(chunk);
    }
    // The queue refuses drafts when it is full, which is after it took those above.
    if (batch.dropped > 0) {
      noteDrops(batch.dropped, "the journal's queue is full");
    }
    if (recordDrops() && dropping_ && batch.dropped == 0 && lost_ == lost_before) {
      dropping_ = false;
      warn(fmt::format("the journal is being written again; this run has dropped {} records",
                       lost_ + queue_.dropped()));
    }
  }

  void write(std::string_view drafts) {
    // No record may follow a gap that the journal does not own up to.
    const Appender::Outcome outcome =
        recordDrops() ? appender_.write(drafts) : Appender::Outcome{countDrafts(drafts), {}};
    if (outcome.lost > 0) {
      lost_ += outcome.lost;
      noteDrops(outcome.lost, outcome.error);
    }
  }

  void noteDrops(uint64_t count, std::string_view cause) {
    unrecorded_drops_ += count;
    if (!std::exchange(dropping_, true)) {
      warn(fmt::format("{}; calls go on, and their records are dropped and counted", cause));
    }
  }

  // False if there are drops that still cannot be recorded.
  bool recordDrops() {
    if (unrecorded_drops_ > 0 &&
        appender_.write(encode(RecordsDropped{unrecorded_drops_})).lost == 0) {
      unrecorded_drops_ = 0;
    }
    return unrecorded_drops_ == 0;
  }

  void closeRun() {
    const bool recorded = recordDrops();
    const RunClosed closed{appender_.rowsWritten(), lost_ + queue_.dropped()};
    if (!recorded || appender_.write(encode(closed)).lost > 0) {
      warn(fmt::format("the journal cannot be written, so this run stays open in it; {} records "
                       "were dropped",
                       closed.rows_dropped));
    }
  }

  void publish() {
    syncer_.request();
    const std::lock_guard lock(stats_mutex_);
    published_.rows_written = appender_.rowsWritten();
    published_.rows_dropped = lost_;
    published_.head = appender_.link().prev();
  }

  void sync() {
    const auto synced = appender_.sync();
    if (!synced && !sync_failing_) {
      warn(fmt::format("{}; recent records may not survive a power cut", synced.error()));
    }
    sync_failing_ = !synced;
  }

  void warn(std::string_view message) {
    const std::lock_guard lock(warn_mutex_);
    options_.warn(message);
  }

  const WriterOptions options_;
  const Folder folder_;
  Appender appender_;
  Queue queue_;
  Syncer syncer_;

  // The write thread's.
  uint64_t lost_ = 0; // Taken from the queue, but not written.
  uint64_t unrecorded_drops_ = 0;
  bool dropping_ = false;
  // The sync thread's.
  bool sync_failing_ = false;

  mutable std::mutex stats_mutex_;
  WriterStats published_;
  std::mutex warn_mutex_;
  std::thread write_thread_;
  std::thread sync_thread_;
};

Result<std::unique_ptr<Writer>> Writer::open(WriterOptions options) {
  if (!options.warn) {
    options.warn = [](std::string_view) {};
  }
  auto linker = Linker::create();
  if (!linker) {
    return fail(linker.error());
  }
  auto folder = Folder::lock(options.dir);
  if (!folder) {
    return fail(folder.error());
  }
  const auto link = folder->recover(*linker, options.warn);
  if (!link) {
    return fail(link.error());
  }
  auto file = folder->createFile(link->seq);
  if (!file) {
    return fail(file.error());
  }
  auto impl = std::make_unique<Impl>(std::move(options), std::move(*folder), std::move(*file),
                                     std::move(*linker), *link);
  if (const auto started = impl->start(); !started) {
    return fail(started.error());
  }
  return std::unique_ptr<Writer>(new Writer(std::move(impl)));
}

Writer::Writer(std::unique_ptr<Impl> impl) : impl_(std::move(impl)) {}
Writer::~Writer() = default;

Writer::Reservation Writer::append(const CallBegan& record) {
  return impl_->begin(encode(record));
}

Writer::Reservation Writer::append(const PrewarmBegan& record) {
  return impl_->begin(encode(record));
}

void Writer::append(const CallEnded& record, Reservation reservation) {
  impl_->queue().pushReserved(encode(record), reservation.bytes);
}

void Writer::append(const PrewarmEnded& record, Reservation reservation) {
  impl_->queue().pushReserved(encode(record), reservation.bytes);
}

void Writer::append(const PrefixHeld& record) {
  impl_->queue().push(encode(record));
}
void Writer::append(const AttemptFailed& record) {
  impl_->queue().push(encode(record));
}
void Writer::append(const ConfigLoaded& record) {
  impl_->queue().push(encode(record));
}
void Writer::append(const EndpointChanged& record) {
  impl_->queue().push(encode(record));
}

void Writer::flush() {
  impl_->queue().flush();
}
std::string_view Writer::run() const {
  return impl_->run();
}
WriterStats Writer::stats() const {
  return impl_->stats();
}

} // namespace warmgate::journal
