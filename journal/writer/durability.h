#pragma once

#include <atomic>
#include <functional>
#include <mutex>

#include "journal/format/encode.h"
#include "journal/writer/writer.h"

namespace warmgate::journal {

// A circuit breaker for `sync: durable`. Responses stop waiting for their endings to be synced when
// the disk fails or is slow, and wait again after one timely sync. Any thread may use it.
class Durability {
public:
  using Record = std::function<void(const DurabilityChanged&)>;

  Durability(bool is_promised, const Warn& warn, Record record)
      : warn_(warn), record_(std::move(record)), is_watching_(is_promised) {}

  bool hasLapsed() const { return has_lapsed_; }
  uint64_t unsyncedEndings() const { return unsynced_; }
  void countUnsyncedEnding() { ++unsynced_; }

  void onSlow() { lapse("slow"); }
  void onFailure() { lapse("failing"); }
  // Records have reached the disk in time.
  void onSynced();
  // The journal takes no more records.
  void stop();

private:
  void lapse(std::string_view cause);

  const Warn& warn_;
  const Record record_;
  std::atomic<bool> has_lapsed_{false};
  std::atomic<uint64_t> unsynced_{0};
  std::mutex mutex_;
  bool is_watching_;
  uint64_t recorded_unsynced_ = 0;
};

} // namespace warmgate::journal
