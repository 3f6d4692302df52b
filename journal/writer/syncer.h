#pragma once

#include <condition_variable>
#include <functional>
#include <mutex>

#include "config/base/units.h"

namespace warmgate::journal {

// Paces syncs on a thread other than the one that writes, so that a slow sync delays no write.
class Syncer {
public:
  // Calls `sync` after each request, and again while it returns false. That is once an `interval`
  // at most, unless a request is urgent. Returns when stopped, and after a sync that began later
  // than the last request.
  void run(Duration interval, const std::function<bool()>& sync);
  void request(bool is_urgent);
  void stop();

private:
  std::mutex mutex_;
  std::condition_variable changed_;
  bool requested_ = false;
  bool is_urgent_ = false;
  bool stopped_ = false;
};

} // namespace warmgate::journal
