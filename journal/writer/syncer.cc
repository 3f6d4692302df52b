#include "journal/writer/syncer.h"

#include <utility>

namespace warmgate::journal {

void Syncer::run(Duration interval, const std::function<bool()>& sync) {
  std::unique_lock lock(mutex_);
  while (true) {
    changed_.wait(lock, [this] { return requested_ || stopped_; });
    if (!std::exchange(requested_, false)) {
      return;
    }
    is_urgent_ = false;
    const auto next = std::chrono::steady_clock::now() + interval;
    lock.unlock();
    const bool synced = sync();
    lock.lock();
    requested_ = requested_ || (!synced && !stopped_);
    changed_.wait_until(lock, next, [this] { return stopped_ || is_urgent_; });
  }
}

void Syncer::request(bool is_urgent) {
  const std::lock_guard lock(mutex_);
  is_urgent_ = is_urgent_ || is_urgent;
  if (!std::exchange(requested_, true) || is_urgent) {
    changed_.notify_one();
  }
}

void Syncer::stop() {
  const std::lock_guard lock(mutex_);
  stopped_ = true;
  changed_.notify_one();
}

} // namespace warmgate::journal
