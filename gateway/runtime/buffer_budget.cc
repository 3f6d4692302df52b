#include "gateway/runtime/buffer_budget.h"

namespace warmgate::gateway {

BufferBudget::Lease::~Lease() {
  const std::lock_guard lock(budget_.mutex_);
  if (claim_) {
    budget_.claims_.erase(*claim_);
    budget_.used_by_waiting_ -= bytes_;
  }
  budget_.resize(*this, 0);
  budget_.grantClaims();
}

// A body that is partly read goes first: those behind it may be waiting for its memory.
bool BufferBudget::Lease::tryGrowTo(size_t bytes) {
  const std::lock_guard lock(budget_.mutex_);
  const bool granted = (budget_.claims_.empty() || bytes_ > 0) && budget_.fits(*this, bytes);
  if (granted) {
    budget_.resize(*this, bytes);
  }
  return granted;
}

void BufferBudget::Lease::shrinkTo(size_t bytes) {
  const std::lock_guard lock(budget_.mutex_);
  budget_.resize(*this, bytes);
  budget_.grantClaims();
}

void BufferBudget::Lease::waitToGrowTo(size_t bytes, std::function<void()> on_granted) {
  const std::lock_guard lock(budget_.mutex_);
  std::list<Claim>& claims = budget_.claims_;
  claim_ = claims.insert(bytes_ > 0 ? claims.begin() : claims.end(),
                         {this, bytes, std::move(on_granted)});
  budget_.used_by_waiting_ += bytes_;
  budget_.grantClaims();
}

void BufferBudget::setCapacity(size_t capacity) {
  const std::lock_guard lock(mutex_);
  capacity_ = capacity;
  grantClaims();
}

BufferBudget::Use BufferBudget::use() const {
  const std::lock_guard lock(mutex_);
  return {used_, claims_.size()};
}

bool BufferBudget::fits(const Lease& lease, size_t bytes) const {
  return used_ - lease.bytes_ + bytes <= capacity_;
}

void BufferBudget::resize(Lease& lease, size_t bytes) {
  used_ = used_ - lease.bytes_ + bytes;
  lease.bytes_ = bytes;
}

void BufferBudget::grantClaims() {
  while (!claims_.empty()) {
    const Claim& first = claims_.front();
    if (!fits(*first.lease, first.bytes) && used_ > used_by_waiting_) {
      return;
    }
    used_by_waiting_ -= first.lease->bytes_;
    resize(*first.lease, first.bytes);
    first.lease->claim_.reset();
    first.on_granted();
    claims_.pop_front();
  }
}

} // namespace warmgate::gateway
