#include "journal/writer/queue.h"

#include <utility>

#include "config/base/assertion.h"

namespace warmgate::journal {
namespace {

// Fixed chunks mean that a backlog is never copied under the lock, and is given back afterwards.
constexpr size_t kChunkBytes = 256 * kKiB;
constexpr size_t kMaxSpares = 32;

} // namespace

bool Queue::push(std::string_view draft, Entry entry, Room room) {
  std::unique_lock lock(mutex_);
  const bool had_work = hasWork();
  const bool was_urgent = isUrgent();
  ensure(room.release <= reserved_bytes_);
  reserved_bytes_ -= room.release;
  const size_t needed =
      queued_bytes_ + taken_bytes_ + reserved_bytes_ + draft.size() + room.reserve;
  const size_t allowed = entry.isVital() ? 2 * capacity_ : capacity_;
  const bool admitted = !closed_ && (room.release > 0 || needed <= allowed);
  OnSynced on_dropped;
  if (admitted) {
    store(draft, std::move(entry));
    reserved_bytes_ += room.reserve;
  } else {
    ++drops_;
    on_dropped = std::move(entry.on_synced);
  }
  const bool wake = !had_work || (!was_urgent && isUrgent());
  lock.unlock();
  if (wake) {
    work_.notify_one();
  }
  if (on_dropped) {
    on_dropped(false);
  }
  return admitted;
}

void Queue::store(std::string_view draft, Entry entry) {
  if (chunks_.empty() || chunks_.back().text.size() + draft.size() > kChunkBytes) {
    if (spares_.empty()) {
      chunks_.emplace_back().text.reserve(kChunkBytes);
    } else {
      chunks_.push_back(std::move(spares_.back()));
      spares_.pop_back();
    }
  }
  awaited_ = awaited_ || entry.on_synced;
  chunks_.back().add(draft, std::move(entry));
  queued_bytes_ += draft.size();
}

bool Queue::hasWork() const {
  return queued_bytes_ > 0 || drops_ > drops_taken_ || isUrgent();
}

bool Queue::isUrgent() const {
  return closed_ || awaited_ || flushes_asked_ > flushes_taken_ || queued_bytes_ > capacity_ / 4;
}

void Queue::flush() {
  std::unique_lock lock(mutex_);
  const uint64_t ticket = ++flushes_asked_;
  work_.notify_one();
  flushed_.wait(lock, [&] { return flushes_done_ >= ticket || closed_; });
}

void Queue::close() {
  const std::lock_guard lock(mutex_);
  closed_ = true;
  work_.notify_one();
}

void Queue::countDrops(uint64_t count) {
  const std::lock_guard lock(mutex_);
  drops_ += count;
  work_.notify_one();
}

uint64_t Queue::dropped() const {
  const std::lock_guard lock(mutex_);
  return drops_;
}

void Queue::take(Batch& batch, Duration linger, std::optional<Duration> patience) {
  std::unique_lock lock(mutex_);
  if (patience) {
    work_.wait_for(lock, *patience, [this] { return hasWork(); });
  } else {
    work_.wait(lock, [this] { return hasWork(); });
  }
  work_.wait_for(lock, linger, [this] { return isUrgent(); });
  batch.chunks.swap(chunks_);
  batch.dropped = drops_ - drops_taken_;
  drops_taken_ = drops_;
  batch.last = closed_;
  batch.is_awaited = std::exchange(awaited_, false);
  taken_bytes_ = std::exchange(queued_bytes_, 0);
  flushes_taken_ = flushes_asked_;
}

void Queue::finish(Batch& batch) {
  for (Drafts& chunk : batch.chunks) {
    chunk.text.clear();
    chunk.entries.clear();
  }
  {
    const std::lock_guard lock(mutex_);
    for (Drafts& chunk : batch.chunks) {
      if (spares_.size() < kMaxSpares) {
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
