#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "config/base/result.h"
#include "config/base/units.h"
#include "journal/format/records.h"
#include "journal/writer/ledger.h"

namespace warmgate::journal {

// How long `strict` lets a call wait for one of its records.
constexpr Duration kSyncTimeout = std::chrono::seconds(5);

// How long `durable` lets a response's end wait. A sync that takes longer is too slow to wait for.
constexpr Duration kDurableTimeout = std::chrono::milliseconds(250);

using Warn = std::function<void(std::string_view message)>;
// Told that a record is safe on the disk, or (false) that it was dropped. It is called once at
// most, on any thread, and never after the writer has closed unless by `append` itself.
using OnSynced = std::function<void(bool synced)>;

// A connection to another process, which carries whole messages. Its calls block.
class Channel {
public:
  virtual ~Channel() = default;
  virtual bool send(std::string_view message) = 0;
  // Absent once the other end is gone.
  virtual std::optional<std::string> receive() = 0;
};

struct WriterOptions {
  config::Journal settings;
  std::string version; // Warmgate's, for `run_opened`.
  size_t queue_bytes = 64 * kMiB;
  // Told when the disk fails, when writing resumes, and of what a crash left. It is called from
  // `open` or from the writer's own threads, one call at a time.
  Warn warn;
  bool takes_over = false; // If so, records wait in the queue until `Writer::takeOver`.
  OnInherited on_inherited = [](const Ledger&) {}; // On any thread.
};

struct WriterStats {
  uint64_t rows_written = 0;
  uint64_t rows_dropped = 0;
  uint64_t endings_withheld = 0;
  uint64_t endings_unsynced = 0; // Under `durable`, the responses that ended without their sync.
  bool has_lapsed = false;       // Responses are not waiting for syncs at present.
  std::string head;              // Hex SHA-256 of the last line written.
};

// Ties the records of one call or pre-warm together, and keeps room in the queue for its ending.
// Empty if its beginning found no room.
struct Reservation {
  size_t bytes = 0;
  uint64_t ticket = 0;
};

// Appends records from any thread without waiting for the disk.
class Writer {
public:
  // Locks the folder, writes `run_opened`, and closes what a crash left open. Unless it is strict,
  // a full or failing disk only puts that off, and the records until then are dropped and counted.
  static Result<std::unique_ptr<Writer>> open(WriterOptions options);
  ~Writer();

  [[nodiscard]] Reservation append(const CallBegan& record, OnSynced on_synced = {});
  [[nodiscard]] Reservation append(const PrewarmBegan& record, OnSynced on_synced = {});
  void append(const PrefixHeld& record, Reservation of_call);
  void append(const AttemptFailed& record, Reservation of_call);
  void append(const CallEnded& record, Reservation reservation, OnSynced on_synced = {});
  void append(const PrewarmEnded& record, Reservation reservation);
  void append(const Saving& record);
  void append(const EndingWithheld& record);
  void append(const ConfigLoaded& record);
  void append(const EndpointChanged& record);
  void append(const SpendStated& record);
  void append(const AdminAction& record);

  // Blocks until all that was appended has been offered to the disk. Not for an event loop.
  void flush();
  // Writes what is queued and `run_closed`, and syncs. Later records count as dropped.
  void close();

  // The two ends of a hot restart. After a failure, the old process is the writer still.
  Result<void> handOver(std::unique_ptr<Channel> to_new);
  // `on_alone` runs on a thread of the writer's once the old process has ended. `close` waits for
  // that.
  Result<void> takeOver(std::unique_ptr<Channel> to_old, std::function<void()> on_alone);

  bool isStrict() const;
  // Whether responses' ends wait for their records, as long as the disk is well.
  bool confirmsEndings() const;
  // Under `durable`: false while the disk fails or is slow. The ending then counts as unsynced.
  bool mayAwaitEnding();
  // Under `durable`: a response has given up waiting for its ending.
  void onEndingLate();
  // False while a strict journal fails or stalls, and so can promise nothing to a new call.
  bool isAvailable() const;
  // This run's id: 16 random hex digits.
  std::string_view run() const;
  WriterStats stats() const;

private:
  class Impl;
  explicit Writer(std::unique_ptr<Impl> impl);

  std::unique_ptr<Impl> impl_;
};

} // namespace warmgate::journal
