#pragma once

#include <functional>
#include <list>
#include <map>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace warmgate::gateway {

// The memory that all request bodies share. No key may take so much that another finds none, and
// memory that comes free goes to the highest priority, and then to the key that has least. If it is
// all held by bodies that need more, one of them may overdraw, so that they cannot deadlock.
class BufferBudget {
  struct Waiter;
  struct Share;

public:
  // One body's memory, returned when it is destroyed, on whichever thread.
  class Lease {
  public:
    // `key` is empty where there are no keys, and must outlive the lease's first use.
    explicit Lease(BufferBudget& budget, std::string_view key = {}, int priority = 0)
        : budget_(budget), key_(key), priority_(priority) {}
    Lease(const Lease&) = delete;
    Lease& operator=(const Lease&) = delete;
    ~Lease();

    bool tryGrowTo(size_t bytes);
    void shrinkTo(size_t bytes);
    // `on_granted` runs under the budget's lock, perhaps at once, so it should only post a task.
    void waitToGrowTo(size_t bytes, std::function<void()> on_granted);
    // Whether it would be one of over `most` that wait, and its key has its part of those.
    bool wouldCrowd(size_t most);

  private:
    friend class BufferBudget;

    Share& share();

    BufferBudget& budget_;
    const std::string_view key_;
    const int priority_;
    Share* share_ = nullptr;
    size_t bytes_ = 0;
    std::optional<std::list<Waiter>::iterator> waiter_;
  };

  explicit BufferBudget(size_t capacity) : capacity_(capacity) {}

  void setCapacity(size_t capacity);
  struct Use {
    size_t bytes = 0;
    size_t waiting = 0;
  };
  Use use() const;

private:
  struct Waiter {
    Lease* lease;
    size_t bytes;
    std::function<void()> on_granted;
  };
  // One key's.
  struct Share {
    bool is_bounded = false;
    int priority = 0;
    size_t leases = 0;
    size_t used = 0;
    size_t used_by_waiting = 0;
    std::list<Waiter> waiters;
  };

  bool fits(const Lease& lease, size_t bytes) const;
  bool isWithinShare(const Lease& lease, size_t bytes) const;
  void resize(Lease& lease, size_t bytes);
  void stopWaiting(Lease& lease);
  Share* nextToGrant();
  void grantWaiters();

  mutable std::mutex mutex_;
  size_t capacity_;
  size_t used_ = 0;
  size_t used_by_waiting_ = 0;
  size_t waiting_ = 0;
  std::map<std::string, Share, std::less<>> shares_;
  std::vector<Share*> wanting_; // Those that have waiters.
};

} // namespace warmgate::gateway
