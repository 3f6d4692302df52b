#pragma once

#include <cstddef>
#include <functional>
#include <list>
#include <mutex>
#include <optional>

namespace warmgate::gateway {

// The memory that all request bodies share, granted in the order in which it was asked for. If it
// is all held by bodies that need more, one of them may overdraw, so that they cannot deadlock.
class BufferBudget {
  struct Waiter;

public:
  // One body's share, returned when it is destroyed, on whichever thread.
  class Lease {
  public:
    explicit Lease(BufferBudget& budget) : budget_(budget) {}
    Lease(const Lease&) = delete;
    Lease& operator=(const Lease&) = delete;
    ~Lease();

    bool tryGrowTo(size_t bytes);
    void shrinkTo(size_t bytes);
    // `on_granted` runs under the budget's lock, perhaps at once, so it should only post a task.
    void waitToGrowTo(size_t bytes, std::function<void()> on_granted);

  private:
    friend class BufferBudget;

    BufferBudget& budget_;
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

  bool fits(const Lease& lease, size_t bytes) const;
  void resize(Lease& lease, size_t bytes);
  void grantWaiters();

  mutable std::mutex mutex_;
  size_t capacity_;
  size_t used_ = 0;
  size_t used_by_waiting_ = 0;
  std::list<Waiter> waiters_;
};

} // namespace warmgate::gateway
