#include "journal/queue.h"

#include <cassert>
#include <utility>

namespace warmgate::journal {
namespace {

// Fixed chunks mean that a backlog is never copied under the lock, and is given back afterwards.
constexpr size_t kChunkBytes = 256 * kKiB;
constexpr size_t kMaxSpares = 32;

} // namespace

bool Queue::push(std::string_view draft, size_t reserve) {
  return admit(draft, reserve, 0);
}

void Queue::pushReserved(std::string_view draft, size_t reserved) {
  admit(draft, 0, reserved);
}

bool Queue::admit(std::string_view draft, size_t reserve, size_t release) {
  std::unique_lock lock(mutex_);
  const bool had_work = hasWork();
  const bool was_urgent = isUrgent();
  assert(release <= reserved_bytes_);
  reserved_bytes_ -= release;
  const size_t used = queued_bytes_ + taken_bytes_ + reserved_bytes_;
  const bool admitted = release > 0 || used + draft.size() + reserve <= capacity_;
  if (admitted) {
    store(draft);
    reserved_bytes_ += reserve;
  } else {
    ++drops_;
  }
  const bool wake = !had_work || (!was_urgent && isUrgent());
  lock.unlock();
  if (wake) {
    work_.notify_one();
  }
  return admitted;
}

void Queue::store(std::string_view draft) {
  if (chunks_.empty() || chunks_.back().size() + draft.size() > kChunkBytes) {
    if (spares_.empty()) {
      chunks_.emplace_back().reserve(kChunkBytes);
    } else {
      chunks_.push_back(std::move(spares_.back()));
      spares_.pop_back();
    }
  }
  chunks_.back() += draft;
  queued_bytes_ += draft.size();
}

bool Queue::hasWork() const {
  return queued_bytes_ > 0 || drops_ > drops_taken_ || isUrgent();
}

bool Queue::isUrgent() const {
  return closed_ || flushes_asked_ > flushes_taken_ || queued_bytes_ > capacity_ / 4;
}

void Queue::flush() {
  std::unique_lock lock(mutex_);
  const uint64_t ticket = ++flushes_asked_;
  work_.notify_one();
  flushed_.wait(lock, [&] { return flushes_done_ >= ticket; });
}

void Queue::close() {
  const std::lock_guard lock(mutex_);
  closed_ = true;
  work_.notify_one();
}

uint64_t Queue::dropped() const {
  const std::lock_guard lock(mutex_);
  return drops_;
}

void Queue::take(Batch& batch, Duration linger) {
  std::unique_lock lock(mutex_);
  work_.wait(lock, [this] { return hasWork(); });
  work_.wait_for(lock, linger, [this] { return isUrgent(); });
  batch.chunks.swap(chunks_);
  batch.dropped = drops_ - drops_taken_;
  drops_taken_ = drops_;
  batch.last = closed_;
  taken_bytes_ = std::exchange(queued_bytes_, 0);
  flushes_taken_ = flushes_asked_;
}

void Queue::finish(Batch& batch) {
  {
    const std::lock_guard lock(mutex_);
    for (std::string& chunk : batch.chunks) {
      if (spares_.size() < kMaxSpares) {
        chunk.clear();
        spares_.push_back(std::move(chunk));
      }
    }
    taken_bytes_ = 0;
    flushes_done_ = flushes_taken_;
  }
  flushed_.notify_all();
  batch.chunks.clear();
}

} // namespace warmgate::journal
