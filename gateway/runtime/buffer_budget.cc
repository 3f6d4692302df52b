#include "gateway/runtime/buffer_budget.h"

#include <algorithm>
#include <utility>

#include "config/base/assertion.h"

namespace warmgate::gateway {

BufferBudget::Lease::~Lease() {
  if (share_ == nullptr) {
    return;
  }
  const std::lock_guard lock(budget_.mutex_);
  if (waiter_) {
    budget_.stopWaiting(*this);
  }
  budget_.resize(*this, 0);
  --share_->leases;
  budget_.grantWaiters();
}

BufferBudget::Share& BufferBudget::Lease::share() {
  if (share_ == nullptr) {
    const auto found = budget_.shares_.find(key_);
    share_ = found != budget_.shares_.end() ? &found->second : &budget_.shares_[std::string(key_)];
    share_->is_bounded = !key_.empty();
    share_->priority = priority_;
    ++share_->leases;
  }
  return *share_;
}

// A body that is partly read goes first: those behind it may be waiting for its memory.
bool BufferBudget::Lease::tryGrowTo(size_t bytes) {
  const std::lock_guard lock(budget_.mutex_);
  const bool is_next = share().used == 0 ? share_->waiters.empty() : budget_.waiting_ == 0;
  const bool granted =
      (is_next || bytes_ > 0) && budget_.fits(*this, bytes) && budget_.isWithinShare(*this, bytes);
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
  std::list<Waiter>& waiters = share().waiters;
  if (waiters.empty()) {
    budget_.wanting_.push_back(share_);
  }
  waiter_ = waiters.insert(bytes_ > 0 ? waiters.begin() : waiters.end(),
                           {this, bytes, std::move(on_granted)});
  ++budget_.waiting_;
  budget_.used_by_waiting_ += bytes_;
  share_->used_by_waiting += bytes_;
  budget_.grantWaiters();
}

bool BufferBudget::Lease::wouldCrowd(size_t most) {
  const std::lock_guard lock(budget_.mutex_);
  return budget_.waiting_ >= most && share().waiters.size() >= most / budget_.wanting_.size();
}

void BufferBudget::setCapacity(size_t capacity) {
  const std::lock_guard lock(mutex_);
  capacity_ = capacity;
  std::erase_if(shares_, [](const auto& entry) { return entry.second.leases == 0; });
  grantWaiters();
}

BufferBudget::Use BufferBudget::use() const {
  const std::lock_guard lock(mutex_);
  return {used_, waiting_};
}

bool BufferBudget::fits(const Lease& lease, size_t bytes) const {
  return used_ - lease.bytes_ + bytes <= capacity_;
}

// A dynamic threshold, as in Choudhury and Hahne's switches. It spares a key that has no whole
// body.
bool BufferBudget::isWithinShare(const Lease& lease, size_t bytes) const {
  constexpr size_t kShareOfFree = 7;
  const Share& share = *lease.share_;
  const size_t whole = share.used - (lease.waiter_ ? share.used_by_waiting : lease.bytes_);
  const size_t free = capacity_ - std::min(capacity_, used_ - lease.bytes_ + bytes);
  return !share.is_bounded || whole == 0 ||
         share.used - lease.bytes_ + bytes <= kShareOfFree * free;
}

void BufferBudget::resize(Lease& lease, size_t bytes) {
  used_ = used_ - lease.bytes_ + bytes;
  lease.share().used += bytes - lease.bytes_;
  lease.bytes_ = bytes;
}

void BufferBudget::stopWaiting(Lease& lease) {
  Share& share = *lease.share_;
  share.waiters.erase(ensured(std::exchange(lease.waiter_, {})));
  share.used_by_waiting -= lease.bytes_;
  used_by_waiting_ -= lease.bytes_;
  --waiting_;
  if (share.waiters.empty()) {
    std::erase(wanting_, &share);
  }
}

BufferBudget::Share* BufferBudget::nextToGrant() {
  std::ranges::stable_sort(
      wanting_, {}, [](const Share* share) { return std::pair(-share->priority, share->used); });
  // A large body must not be passed for ever, except by keys that have nothing.
  bool is_saving_up = false;
  for (Share* share : wanting_) {
    const Waiter& first = share->waiters.front();
    if (!isWithinShare(*first.lease, first.bytes)) {
      continue;
    }
    if (fits(*first.lease, first.bytes) &&
        (!is_saving_up || share->used == share->used_by_waiting)) {
      return share;
    }
    is_saving_up = true;
  }
  if (wanting_.empty() || used_ > used_by_waiting_) {
    return nullptr;
  }
  return std::ranges::max(wanting_, {}, &Share::used);
}

void BufferBudget::grantWaiters() {
  while (Share* share = nextToGrant()) {
    const Waiter first = std::move(share->waiters.front());
    stopWaiting(*first.lease);
    resize(*first.lease, first.bytes);
    first.on_granted();
  }
}

} // namespace warmgate::gateway
