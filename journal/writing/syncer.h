#pragma once

#include <condition_variable>
#include <functional>
#include <mutex>

#include "config/units.h"

namespace warmgate::journal {

// Paces syncs on a thread other than the one that writes, so that a slow sync delays no write.
class Syncer {
public:
  // Calls `sync` after each request, but once an `interval` at most, and again while it returns
  // false. Returns when stopped, and after a sync that began later than the last request.
  void run(Duration interval, const std::function<bool()>& sync);
  void request();
  void stop();

private:
  std::mutex mutex_;
  std::condition_variable changed_;
  bool requested_ = false;
  bool stopped_ = false;
};

} // namespace warmgate::journal
