#pragma once

#include <condition_variable>
#include <cstddef>
#include <cstdint>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "config/base/units.h"
#include "journal/writer/writer.h"

namespace warmgate::journal {

// What the writer knows of a draft without reading it.
struct Entry {
  enum class Role : uint8_t {
    Plain,
    Begins, // These three are of the call or pre-warm that has the ticket.
    Within,
    Ends,
    Corrects, // These four are vital: without them, other records would be misread.
    Config,
    MoreConfig,
    Spend,
  };

  bool isVital() const { return role >= Role::Corrects; }

  Role role = Role::Plain;
  uint64_t ticket = 0;
  OnSynced on_synced;
  std::optional<Posting> posting;
  size_t size = 0;
};

struct Drafts {
  void add(std::string_view draft, Entry entry) {
    entry.size = draft.size();
    text += draft;
    entries.push_back(std::move(entry));
  }

  std::string text;
  std::vector<Entry> entries;
};

// Carries drafts from any thread to one consumer, in batches. Producers never wait for room: what
// does not fit is counted and dropped. They wake the consumer at most twice for a whole batch.
class Queue {
public:
  struct Batch {
    std::vector<Drafts> chunks;
    uint64_t dropped = 0;    // Drafts refused since the batch before.
    bool is_awaited = false; // Someone waits for one of its drafts to be synced.
    bool last = false;       // The queue is closed.
  };

  struct Room {
    size_t reserve = 0; // To keep for a later draft.
    size_t release = 0; // Room reserved for this draft; only a closed queue then refuses it.
  };

  explicit Queue(size_t capacity_bytes) : capacity_(capacity_bytes) {}

  // False if the draft was dropped. Its `on_synced` is then called with false.
  bool push(std::string_view draft, Entry entry, Room room);
  // Returns once the consumer has finished with all that was pushed before.
  void flush();
  void close();
  // For drafts that another process has lost.
  void countDrops(uint64_t count);
  // All drafts ever refused.
  uint64_t dropped() const;

  // For the consumer. Sleeps until there is work or `patience` has passed. Unless someone awaits
  // that work, it then lets more gather for up to `linger`.
  void take(Batch& batch, Duration linger, std::optional<Duration> patience = std::nullopt);
  // Frees the room of the batch last taken, and empties it.
  void finish(Batch& batch);

private:
  void store(std::string_view draft, Entry entry);
  bool hasWork() const;
  bool isUrgent() const;

  const size_t capacity_;
  mutable std::mutex mutex_;
  std::condition_variable work_;
  std::condition_variable flushed_;
  std::vector<Drafts> chunks_;
  std::vector<Drafts> spares_;
  size_t queued_bytes_ = 0;
  size_t taken_bytes_ = 0;
  size_t reserved_bytes_ = 0;
  uint64_t drops_ = 0;
  uint64_t drops_taken_ = 0;
  uint64_t flushes_asked_ = 0;
  uint64_t flushes_taken_ = 0;
  uint64_t flushes_done_ = 0;
  bool awaited_ = false;
  bool closed_ = false;
};

} // namespace warmgate::journal
