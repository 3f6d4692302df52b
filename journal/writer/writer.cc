#include "journal/writer/writer.h"

#include <atomic>
#include <condition_variable>
#include <csignal>
#include <mutex>
#include <random>
#include <thread>

#include <fmt/core.h>
#include <pthread.h>
#include <sys/resource.h>
#include <unistd.h>

#include "config/base/units.h"
#include "journal/format/text.h"
#include "journal/writer/archiver.h"
#include "journal/writer/durability.h"
#include "journal/writer/opening.h"
#include "journal/writer/syncer.h"

namespace warmgate::journal {
namespace {

using Role = Entry::Role;

// Half of what is promised (written within 100 ms, synced within 1 s); the rest is for the disk.
constexpr Duration kLinger = std::chrono::milliseconds(50);
constexpr Duration kSyncInterval = std::chrono::milliseconds(500);
constexpr Duration kRetryInterval = std::chrono::milliseconds(50);
constexpr Duration kReopenInterval = std::chrono::milliseconds(500);
constexpr int kArchiverNiceness = 10;

// How much longer an ending can be than its beginning, with the longest numbers and usual names.
constexpr size_t kEndingMarginBytes = 2 * kKiB;

// The old process goes on issuing tickets after a hot restart.
constexpr uint64_t kTicketsLeftToOld = uint64_t{1} << 32;
constexpr std::string_view kTakenOver = "taken over";

std::string newRunId() {
  std::random_device random;
  return fmt::format("{:08x}{:08x}", random(), random());
}

// The thread takes no signals: the process's own belong to its main thread, and a write past a
// file size limit must fail, not kill.
std::jthread startThread(const char* name, std::function<void(std::stop_token)> body) {
  sigset_t all;
  sigset_t before;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &before);
  std::jthread thread(std::move(body));
  pthread_sigmask(SIG_SETMASK, &before, nullptr);
  pthread_setname_np(thread.native_handle(), name);
  return thread;
}

std::jthread warnUnlessStoppedSoon(const Warn& warn, std::string_view text) {
  return startThread("journal-watch", [&warn, text](const std::stop_token& stop) {
    std::mutex mutex;
    std::unique_lock lock(mutex);
    std::condition_variable_any().wait_for(lock, stop, kSyncTimeout, [] { return false; });
    if (!stop.stop_requested()) {
      warn(text);
    }
  });
}

std::optional<Posting> postingOf(std::string_view key, const std::optional<Charge>& charge) {
  return charge ? std::optional(Posting{std::string(key), *charge}) : std::nullopt;
}

Warn oneAtATime(Warn warn) {
  return [warn = std::move(warn), mutex = std::make_shared<std::mutex>()](std::string_view text) {
    const std::lock_guard lock(*mutex);
    if (warn) {
      warn(text);
    }
  };
}

} // namespace

// One thread writes. With `strict` it also syncs, and what is queued meanwhile shares the next
// sync; otherwise a second thread does, so that a slow sync delays no write.
class Writer::Impl {
public:
  explicit Impl(WriterOptions options)
      : options_(std::move(options)), opening_(options_, unsynced_, run_),
        queue_(options_.queue_bytes),
        durability_(options_.settings.sync == config::JournalSync::Durable, options_.warn,
                    [this](const auto& record) { push(encode(record), {Role::Corrects}); }),
        archiver_(options_, [this](const FileRemoved& record, OnSynced on_synced) {
          push(encode(record), {.on_synced = std::move(on_synced)});
        }) {}

  ~Impl() {
    close();
    if (opening_.isDone() && !forwarder_) {
      opening_.batchWriter().countLateDrops(queue_.dropped() - refusals_seen_);
    }
  }

  Result<void> start() {
    if (const auto opened = opening_.attempt(); !opened) {
      if (isStrict() || options_.takes_over || !opened.error().is_disks_fault) {
        return fail(opened.error().cause);
      }
      options_.warn(opened.error().cause +
                    "; calls go on, and their records are dropped and counted");
      durability_.onFailure();
    } else if (auto synced = unsynced_.sync(); !synced && isStrict()) {
      return synced;
    }
    publish();
    write_thread_ = startThread("journal-write", [this](auto) { writeUntilClosed(); });
    sync_thread_ = startThread(
        "journal-sync", [this](auto) { syncer_.run(kSyncInterval, [this] { return sync(); }); });
    startArchiver();
    return {};
  }

  Result<void> takeOver(std::unique_ptr<Channel> to_old, std::function<void()> on_alone) {
    auto bequest = Bequest::decode(to_old->receive().value_or(""));
    if (!bequest) {
      return fail(bequest.error());
    }
    last_ticket_ = bequest->last_ticket + kTicketsLeftToOld;
    opening_.inherit(*bequest);
    if (auto started = start(); !started) {
      opening_.unlock();
      return started;
    }
    to_old->send(kTakenOver);
    earlier_runs_ = bequest->runs;
    has_earlier_runs_ = true;
    receive_thread_ = startThread("journal-receive",
                                  [this, channel = std::shared_ptr<Channel>(std::move(to_old)),
                                   left = std::move(*bequest), then = std::move(on_alone)](auto) {
                                    receiveRecords(*channel, left, queue_, options_);
                                    has_earlier_runs_ = false;
                                    then();
                                  });
    return {};
  }

  Result<void> handOver(std::unique_ptr<Channel> to_new) {
    constexpr std::string_view kDiskFails = "the journal's disk fails or is slow";
    std::unique_lock lock(write_mutex_, std::defer_lock);
    const bool is_well =
        !failing_ && !durability_.hasLapsed() && busy_since_.load() > monoNow() - kSyncTimeout;
    if (is_well) {
      archive_thread_ = {};
      lock.lock();
    }
    if (!is_well || !opening_.isDone() || failing_ || !unsynced_.sync()) {
      to_new->send(fmt::format(R"({{"error":"{}"}})", kDiskFails));
      return failToHandOver(kDiskFails);
    }
    const auto& open = opening_.batchWriter().open();
    Bequest bequest{opening_.appender().link(),
                    {open.begin(), open.end()},
                    last_ticket_,
                    has_earlier_runs_ ? earlier_runs_ : std::vector<std::string>()};
    bequest.runs.push_back(run_);
    bequest.ledger = opening_.batchWriter().ledger();
    opening_.unlock();
    const bool is_taken = to_new->send(bequest.encode()) && to_new->receive() == kTakenOver;
    if (!is_taken && lockAgain()) {
      return failToHandOver("the new process did not take the journal");
    }
    forwarder_.emplace(std::move(to_new), options_.warn);
    return {};
  }

  void close() {
    receive_thread_ = {};
    if (write_thread_.joinable()) {
      const std::jthread watchdog = warnUnlessStoppedSoon(
          options_.warn, "the journal's disk stalls; the gateway stops once it answers");
      archive_thread_ = {};
      durability_.stop();
      syncer_.stop();
      queue_.close();
      write_thread_.join();
      sync_thread_.join();
    }
  }

  void push(std::string_view draft, Entry entry, size_t reserved = 0) {
    queue_.push(draft, std::move(entry), {.release = reserved});
  }

  Reservation begin(std::string_view draft, OnSynced on_synced, std::optional<Posting> posting) {
    const Reservation kept{draft.size() + kEndingMarginBytes, ++last_ticket_};
    Entry entry{Role::Begins, kept.ticket, std::move(on_synced), std::move(posting)};
    return queue_.push(draft, std::move(entry), {.reserve = kept.bytes}) ? kept : Reservation();
  }

  void flush() { queue_.flush(); }
  void onEndingLate() { failing_ ? durability_.onFailure() : durability_.onSlow(); }
  void countWithheld() { ++endings_withheld_; }
  std::string_view run() const { return run_; }
  bool isStrict() const { return options_.settings.sync == config::JournalSync::Strict; }

  bool confirmsEndings() const { return options_.settings.sync != config::JournalSync::Interval; }
  Durability& durability() { return durability_; }

  bool isAvailable() const {
    if (!isStrict()) {
      return true;
    }
    const MonoTime busy_since = busy_since_;
    return !failing_ && busy_since > monoNow() - kSyncTimeout;
  }

  WriterStats stats() const {
    const uint64_t refused = queue_.dropped();
    const std::lock_guard lock(stats_mutex_);
    WriterStats stats = published_;
    stats.rows_dropped += refused;
    stats.endings_withheld = endings_withheld_;
    stats.endings_unsynced = durability_.unsyncedEndings();
    stats.has_lapsed = durability_.hasLapsed();
    return stats;
  }

private:
  void startArchiver() {
    archive_thread_ = startThread("journal-archive", [this](const std::stop_token& stop) {
      setpriority(PRIO_PROCESS, gettid(), kArchiverNiceness);
      archiver_.run(stop);
    });
  }

  Result<void> failToHandOver(std::string_view cause) {
    if (!archive_thread_.joinable()) {
      startArchiver();
    }
    return fail(std::string(cause));
  }

  // A process that is dying may let go of its lock a moment after its connection.
  bool lockAgain() {
    constexpr int kTries = 20;
    for (int tries = 1; !opening_.lockAgain(); ++tries) {
      if (tries == kTries) {
        return false;
      }
      std::this_thread::sleep_for(kRetryInterval);
    }
    return true;
  }

  // False if the journal was closed first.
  bool awaitOpening() {
    Queue::Batch batch;
    for (MonoTime due = monoNow() + kReopenInterval; !opening_.isDone() && !batch.last;) {
      queue_.take(batch, kLinger, kReopenInterval);
      const std::lock_guard lock(write_mutex_);
      refusals_seen_ += batch.dropped;
      opening_.putOff(batch);
      if (monoNow() >= due || batch.last) {
        std::ignore = opening_.attempt();
        due = monoNow() + kReopenInterval;
      }
      if (opening_.isDone()) {
        Queue::Batch backlog = opening_.takeBacklog();
        opening_.batchWriter().write(backlog);
        options_.warn("the journal is being written again");
      }
      publish();
      queue_.finish(batch);
    }
    return opening_.isDone();
  }

  void writeUntilClosed() {
    if (!awaitOpening()) {
      options_.warn(fmt::format("the journal could never be written; this run dropped {}",
                                counted(stats().rows_dropped, "record")));
      return;
    }
    syncer_.request(false);
    for (Queue::Batch batch; !batch.last; queue_.finish(batch)) {
      queue_.take(batch, kLinger, patience());
      const std::lock_guard lock(write_mutex_);
      busy_since_ = monoNow();
      refusals_seen_ += batch.dropped;
      forwarder_ ? forward(batch) : write(batch);
      busy_since_ = MonoTime::max();
    }
    forwarder_ ? forwarder_->close() : opening_.batchWriter().closeRun();
    publish();
  }

  void write(Queue::Batch& batch) {
    opening_.batchWriter().write(batch);
    warnIfStalled(busy_since_);
    publish();
    failing_ = (isStrict() && !sync()) || !opening_.batchWriter().trouble().empty();
    if (failing_) {
      durability_.onFailure();
    }
    if (!isStrict()) {
      syncer_.request(batch.is_awaited && !unsynced_.isFailing());
    }
  }

  void forward(Queue::Batch& batch) {
    failing_ = !forwarder_->write(batch);
    if (failing_) {
      durability_.onFailure();
    } else if (monoNow() - busy_since_.load() <= kDurableTimeout) {
      durability_.onSynced();
    }
  }

  std::optional<Duration> patience() {
    if (failing_) {
      return kRetryInterval;
    }
    const std::lock_guard lock(write_mutex_);
    const std::optional<MonoTime> due =
        forwarder_ ? std::nullopt : opening_.batchWriter().rotationDue();
    return due ? std::optional(*due - monoNow()) : std::nullopt;
  }

  void publish() {
    if (opening_.isDone()) {
      archiver_.setCurrentFile(opening_.appender().fileSeq());
    }
    const std::lock_guard lock(stats_mutex_);
    published_.rows_dropped = opening_.rowsLost();
    if (opening_.isDone()) {
      published_.rows_written = opening_.appender().rowsWritten();
      published_.rows_dropped += opening_.batchWriter().rowsLost();
      published_.head = opening_.appender().link().prev();
    }
  }

  void warnIfStalled(MonoTime since) const {
    if (const Duration took = monoNow() - since; took >= kSyncTimeout) {
      options_.warn("the journal's disk stalled for " + describeDuration(took));
    }
  }

  bool sync() {
    const bool was_failing = unsynced_.isFailing();
    const bool has_records = unsynced_.bytes() > 0;
    const MonoTime began = monoNow();
    const auto synced = unsynced_.sync();
    warnIfStalled(began);
    if (!synced) {
      durability_.onFailure();
    } else if (monoNow() - began > kDurableTimeout) {
      durability_.onSlow();
    } else if (has_records && !failing_) {
      durability_.onSynced();
    }
    if (!synced && !was_failing) {
      options_.warn(fmt::format("{}; {} until a sync succeeds", synced.error(),
                                isStrict() ? "new calls are refused"
                                           : "recent records may not survive a power cut"));
    } else if (synced && was_failing) {
      options_.warn("the journal is being synced again");
    }
    return synced.has_value();
  }

  const WriterOptions options_;
  const std::string run_ = newRunId();
  Unsynced unsynced_;
  Opening opening_;
  Queue queue_;
  Durability durability_;
  Syncer syncer_;
  Archiver archiver_;
  std::mutex write_mutex_;             // Held for each batch, so that a handover comes between two.
  std::optional<Forwarder> forwarder_; // Set once the journal is another process's.
  std::vector<std::string> earlier_runs_;
  std::atomic<bool> has_earlier_runs_{false};
  uint64_t refusals_seen_ = 0; // Queue drops that the write thread has seen.

  std::atomic<uint64_t> last_ticket_{0};
  std::atomic<uint64_t> endings_withheld_{0};
  std::atomic<bool> failing_{false};
  std::atomic<MonoTime> busy_since_{MonoTime::max()};
  mutable std::mutex stats_mutex_;
  WriterStats published_;
  std::jthread write_thread_;
  std::jthread sync_thread_;
  std::jthread archive_thread_;
  std::jthread receive_thread_;
};

Result<std::unique_ptr<Writer>> Writer::open(WriterOptions options) {
  options.warn = oneAtATime(std::move(options.warn));
  const bool takes_over = options.takes_over;
  auto impl = std::make_unique<Impl>(std::move(options));
  if (const auto started = takes_over ? Result<void>() : impl->start(); !started) {
    return fail(started.error());
  }
  return std::unique_ptr<Writer>(new Writer(std::move(impl)));
}

Writer::Writer(std::unique_ptr<Impl> impl) : impl_(std::move(impl)) {}
Writer::~Writer() = default;

Reservation Writer::append(const CallBegan& record, OnSynced on_synced) {
  return impl_->begin(encode(record), std::move(on_synced), postingOf(record.key, record.charge));
}

Reservation Writer::append(const PrewarmBegan& record, OnSynced on_synced) {
  return impl_->begin(encode(record), std::move(on_synced), postingOf(record.key, record.charge));
}

void Writer::append(const PrefixHeld& record, Reservation of_call) {
  impl_->push(encode(record), {Role::Within, of_call.ticket});
}

void Writer::append(const AttemptFailed& record, Reservation of_call) {
  impl_->push(encode(record), {Role::Within, of_call.ticket});
}

void Writer::append(const CallEnded& record, Reservation reservation, OnSynced on_synced) {
  impl_->push(encode(record),
              {Role::Ends, reservation.ticket, std::move(on_synced),
               postingOf(record.began.key, record.charge)},
              reservation.bytes);
}

void Writer::append(const PrewarmEnded& record, Reservation reservation) {
  impl_->push(encode(record),
              {Role::Ends, reservation.ticket, {}, postingOf(record.key, record.charge)},
              reservation.bytes);
}

void Writer::append(const Saving& record) {
  impl_->push(encode(record), {});
}

void Writer::append(const EndingWithheld& record) {
  impl_->countWithheld();
  impl_->push(encode(record), {Role::Corrects});
}

void Writer::append(const ConfigLoaded& record) {
  for (size_t part = 0, parts = countParts(record); part < parts; ++part) {
    impl_->push(encode(record, part), {part == 0 ? Role::Config : Role::MoreConfig});
  }
}

void Writer::append(const EndpointChanged& record) {
  impl_->push(encode(record), {});
}

void Writer::append(const SpendStated& record) {
  for (size_t part = 0; part < countParts(record); ++part) {
    impl_->push(encode(record, part), {Role::Spend});
  }
}

void Writer::append(const AdminAction& record) {
  impl_->push(encode(record), {});
}

void Writer::flush() {
  impl_->flush();
}
void Writer::close() {
  impl_->close();
}
Result<void> Writer::handOver(std::unique_ptr<Channel> to_new) {
  return impl_->handOver(std::move(to_new));
}

Result<void> Writer::takeOver(std::unique_ptr<Channel> to_old, std::function<void()> on_alone) {
  return impl_->takeOver(std::move(to_old), std::move(on_alone));
}

bool Writer::isStrict() const {
  return impl_->isStrict();
}
bool Writer::confirmsEndings() const {
  return impl_->confirmsEndings();
}

bool Writer::mayAwaitEnding() {
  const bool has_lapsed = impl_->durability().hasLapsed();
  if (has_lapsed) {
    impl_->durability().countUnsyncedEnding();
  }
  return !has_lapsed;
}

void Writer::onEndingLate() {
  impl_->durability().countUnsyncedEnding();
  impl_->onEndingLate();
}

bool Writer::isAvailable() const {
  return impl_->isAvailable();
}
std::string_view Writer::run() const {
  return impl_->run();
}
WriterStats Writer::stats() const {
  return impl_->stats();
}

} // namespace warmgate::journal
