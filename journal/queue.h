#pragma once

#include <condition_variable>
#include <cstddef>
#include <cstdint>
#include <mutex>
#include <string>
#include <string_view>
#include <vector>

#include "config/units.h"

namespace warmgate::journal {

// Carries drafts from any thread to one consumer, in batches. Producers never wait for room: what
// does not fit is counted and dropped. They wake the consumer at most twice for a whole batch.
class Queue {
public:
  struct Batch {
    std::vector<std::string> chunks; // Each holds whole drafts.
    uint64_t dropped = 0;            // Drafts refused since the batch before.
    bool last = false;               // The queue is closed.
  };

  explicit Queue(size_t capacity_bytes) : capacity_(capacity_bytes) {}

  // Queues `draft` and keeps `reserve` more bytes for a later one. False if they do not both fit.
  bool push(std::string_view draft, size_t reserve = 0);
  // Gives back `reserved` bytes and queues `draft`. With a reservation it is never refused.
  void pushReserved(std::string_view draft, size_t reserved);
  // Returns once the consumer has finished with all that was pushed before.
  void flush();
  void close();
  // All drafts ever refused.
  uint64_t dropped() const;

  // For the consumer. Sleeps until there is work, then lets more gather for up to `linger`.
  void take(Batch& batch, Duration linger);
  // Frees the room of the batch last taken, and empties it.
  void finish(Batch& batch);

private:
  bool admit(std::string_view draft, size_t reserve, size_t release);
  void store(std::string_view draft);
  bool hasWork() const;
  bool isUrgent() const;

  const size_t capacity_;
  mutable std::mutex mutex_;
  std::condition_variable work_;
  std::condition_variable flushed_;
  std::vector<std::string> chunks_;
  std::vector<std::string> spares_;
  size_t queued_bytes_ = 0;
  size_t taken_bytes_ = 0;
  size_t reserved_bytes_ = 0;
  uint64_t drops_ = 0;
  uint64_t drops_taken_ = 0;
  uint64_t flushes_asked_ = 0;
  uint64_t flushes_taken_ = 0;
  uint64_t flushes_done_ = 0;
  bool closed_ = false;
};

} // namespace warmgate::journal
