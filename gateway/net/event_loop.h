#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <memory>
#include <mutex>
#include <span>
#include <vector>

#include <event2/event_struct.h>

#include "config/base/units.h"
#include "gateway/net/fd.h"

namespace warmgate::net {

class EventLoop;

// A callback that a loop runs on a timeout, on readiness, on a signal, or as soon as it can.
// Destroying it cancels it.
class Event {
public:
  using Callback = std::function<void(short what)>;

  Event(EventLoop& loop, Callback callback);
  Event(const Event&) = delete;
  Event& operator=(const Event&) = delete;
  ~Event();

  // Each of these replaces what the event waited for.
  void watch(int fd, short what);
  void watchSignal(int signal);

  void runAfter(Duration delay);
  // Runs after the current callback has returned, before the loop sleeps again.
  void runSoon();
  void cancel();

private:
  void assign(int fd, short what);

  EventLoop& loop_;
  Callback callback_;
  event event_{};
};

// An object that may end its own life from inside one of its callbacks.
class Disposable {
public:
  virtual ~Disposable() = default;
};

// One thread's loop. Only `post`, `call` and `stop` may be called from other threads.
class EventLoop {
public:
  // Coarse timers may be a few milliseconds off, and save a system call on each turn.
  enum class Timers : uint8_t { Coarse, Precise };

  explicit EventLoop(Timers timers = Timers::Coarse);
  EventLoop(const EventLoop&) = delete;
  EventLoop& operator=(const EventLoop&) = delete;
  ~EventLoop();

  void run();
  // For start-up: turns the loop on this thread until `is_done`.
  void runUntil(const std::function<bool()>& is_done);
  // Makes `run` return once the tasks posted before this one have run.
  void stop();
  void post(std::function<void()> task);
  // From another thread: posts the task, and waits until it has run. The loop must be running.
  void call(const std::function<void()>& task);
  // Destroys the object after the current callback has returned.
  void dispose(std::unique_ptr<Disposable> object);

  // Room for one read, valid until the callback returns.
  std::span<char> scratch() { return scratch_; }
  // The same for what a read decrypts to, which may include an earlier read's unfinished record.
  std::span<char> plainScratch();

private:
  friend class Event;
  struct BaseDeleter {
    void operator()(event_base* base) const;
  };

  // While it runs, only its own thread may touch its events.
  void checkThread() const;
  void runPosted();
  void destroyDisposed();

  std::atomic<bool> is_running_{false};
  std::unique_ptr<event_base, BaseDeleter> base_;
  std::vector<char> scratch_;
  std::vector<char> plain_scratch_;
  Fd wake_fd_;
  Event wake_event_;
  Event dispose_event_;
  std::vector<std::unique_ptr<Disposable>> disposed_;
  std::mutex posted_mutex_;
  std::vector<std::function<void()>> posted_;
};

} // namespace warmgate::net
