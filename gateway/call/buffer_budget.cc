#include "gateway/call/buffer_budget.h"

namespace warmgate::gateway {

BufferBudget::Lease::~Lease() {
  const std::lock_guard lock(budget_.mutex_);
  if (claim_) {
    budget_.claims_.erase(*claim_);
  }
  budget_.used_ -= bytes_;
  budget_.grantClaims();
}

// A body that is partly read goes first: those behind it may be waiting for its memory.
bool BufferBudget::Lease::tryGrowTo(size_t bytes) {
  const std::lock_guard lock(budget_.mutex_);
  return (budget_.claims_.empty() || bytes_ > 0) && budget_.grant(*this, bytes);
}

void BufferBudget::Lease::waitToGrowTo(size_t bytes, std::function<void()> on_granted) {
  const std::lock_guard lock(budget_.mutex_);
  std::list<Claim>& claims = budget_.claims_;
  claim_ = claims.insert(bytes_ > 0 ? claims.begin() : claims.end(),
                         {this, bytes, std::move(on_granted)});
  budget_.grantClaims();
}

BufferBudget::Use BufferBudget::use() const {
  const std::lock_guard lock(mutex_);
  return {used_, claims_.size()};
}

bool BufferBudget::grant(Lease& lease, size_t bytes) {
  const size_t total = used_ - lease.bytes_ + bytes;
  if (total > capacity_) {
    return false;
  }
  used_ = total;
  lease.bytes_ = bytes;
  return true;
}

void BufferBudget::grantClaims() {
  while (!claims_.empty() && grant(*claims_.front().lease, claims_.front().bytes)) {
    claims_.front().lease->claim_.reset();
    claims_.front().on_granted();
    claims_.pop_front();
  }
}

} // namespace warmgate::gateway
