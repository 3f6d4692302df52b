#include "gateway/runtime/buffer_budget.h"

namespace warmgate::gateway {

BufferBudget::Lease::~Lease() {
  const std::lock_guard lock(budget_.mutex_);
  if (waiter_) {
    budget_.waiters_.erase(*waiter_);
    budget_.used_by_waiting_ -= bytes_;
  }
  budget_.resize(*this, 0);
  budget_.grantWaiters();
}

// A body that is partly read goes first: those behind it may be waiting for its memory.
bool BufferBudget::Lease::tryGrowTo(size_t bytes) {
  const std::lock_guard lock(budget_.mutex_);
  const bool granted = (budget_.waiters_.empty() || bytes_ > 0) && budget_.fits(*this, bytes);
  if (granted) {
    budget_.resize(*this, bytes);
  }
  return granted;
}

void BufferBudget::Lease::shrinkTo(size_t bytes) {
  const std::lock_guard lock(budget_.mutex_);
  budget_.resize(*this, bytes);
  budget_.grantWaiters();
}

void BufferBudget::Lease::waitToGrowTo(size_t bytes, std::function<void()> on_granted) {
  const std::lock_guard lock(budget_.mutex_);
  std::list<Waiter>& waiters = budget_.waiters_;
  waiter_ = waiters.insert(bytes_ > 0 ? waiters.begin() : waiters.end(),
                           {this, bytes, std::move(on_granted)});
  budget_.used_by_waiting_ += bytes_;
  budget_.grantWaiters();
}

void BufferBudget::setCapacity(size_t capacity) {
  const std::lock_guard lock(mutex_);
  capacity_ = capacity;
  grantWaiters();
}

BufferBudget::Use BufferBudget::use() const {
  const std::lock_guard lock(mutex_);
  return {used_, waiters_.size()};
}

bool BufferBudget::fits(const Lease& lease, size_t bytes) const {
  return used_ - lease.bytes_ + bytes <= capacity_;
}

void BufferBudget::resize(Lease& lease, size_t bytes) {
  used_ = used_ - lease.bytes_ + bytes;
  lease.bytes_ = bytes;
}

void BufferBudget::grantWaiters() {
  while (!waiters_.empty()) {
    const Waiter& first = waiters_.front();
    if (!fits(*first.lease, first.bytes) && used_ > used_by_waiting_) {
      return;
    }
    used_by_waiting_ -= first.lease->bytes_;
    resize(*first.lease, first.bytes);
    first.lease->waiter_.reset();
    first.on_granted();
    waiters_.pop_front();
  }
}

} // namespace warmgate::gateway
