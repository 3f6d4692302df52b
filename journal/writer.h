#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <memory>
#include <string>
#include <string_view>

#include "config/result.h"
#include "config/units.h"
#include "journal/records.h"

namespace warmgate::journal {

struct WriterOptions {
  std::filesystem::path dir;
  std::string version; // Warmgate's, for `run_opened`.
  size_t queue_bytes = 64 * kMiB;
  // Told when writing or syncing fails, when writing resumes, and of a torn tail set aside. It is
  // called from `open` or from the writer's own threads, one call at a time.
  std::function<void(std::string_view message)> warn;
};

struct WriterStats {
  uint64_t rows_written = 0;
  uint64_t rows_dropped = 0;
  std::string head; // Hex SHA-256 of the last line written.
};

// Appends records from any thread without waiting for the disk. One thread of its own numbers,
// chains and writes them, and another syncs.
class Writer {
public:
  // Room in the queue that a `began` record keeps for its ending. Empty if there was none.
  struct Reservation {
    size_t bytes = 0;
  };

  // Locks the folder, sets a torn tail aside, and writes `run_opened`.
  static Result<std::unique_ptr<Writer>> open(WriterOptions options);
  // Writes what is queued and `run_closed`, and syncs.
  ~Writer();

  [[nodiscard]] Reservation append(const CallBegan& record);
  [[nodiscard]] Reservation append(const PrewarmBegan& record);
  void append(const CallEnded& record, Reservation reservation);
  void append(const PrewarmEnded& record, Reservation reservation);
  void append(const PrefixHeld& record);
  void append(const AttemptFailed& record);
  void append(const ConfigLoaded& record);
  void append(const EndpointChanged& record);

  // Blocks until all that was appended is written or dropped. Not for an event loop.
  void flush();

  // This run's id: 16 random hex digits.
  std::string_view run() const;
  WriterStats stats() const;

private:
  class Impl;
  explicit Writer(std::unique_ptr<Impl> impl);

  std::unique_ptr<Impl> impl_;
};

} // namespace warmgate::journal
