#include "gateway/net/event_loop.h"

#include <algorithm>
#include <cerrno>
#include <future>
#include <system_error>
#include <utility>

#include <event2/event.h>
#include <sys/eventfd.h>

#include "config/base/assertion.h"

namespace warmgate::net {
namespace {

constexpr size_t kScratchBytes = 64 * kKiB;

thread_local const EventLoop* loop_of_this_thread = nullptr;

event_base* makeBase(EventLoop::Timers timers) {
  event_config* settings = event_config_new();
  event_config_require_features(settings, EV_FEATURE_ET | EV_FEATURE_EARLY_CLOSE);
  event_config_set_flag(settings, EVENT_BASE_FLAG_NOLOCK | EVENT_BASE_FLAG_IGNORE_ENV);
  if (timers == EventLoop::Timers::Precise) {
    event_config_set_flag(settings, EVENT_BASE_FLAG_PRECISE_TIMER | EVENT_BASE_FLAG_NO_CACHE_TIME);
  }
  event_base* base = event_base_new_with_config(settings);
  event_config_free(settings);
  if (base == nullptr) {
    throw std::system_error(errno, std::generic_category(), "cannot create an event loop");
  }
  return base;
}

} // namespace

Event::Event(EventLoop& loop, Callback callback) : loop_(loop), callback_(std::move(callback)) {
  assign(-1, 0);
}

Event::~Event() {
  cancel();
}

void Event::assign(int fd, short what) {
  const auto dispatch = [](evutil_socket_t, short happened, void* self) {
    static_cast<Event*>(self)->callback_(happened);
  };
  event_assign(&event_, loop_.base_.get(), fd, what, dispatch, this);
}

void Event::watch(int fd, short what) {
  cancel();
  assign(fd, static_cast<short>(what | EV_PERSIST));
  event_add(&event_, nullptr);
}

void Event::watchSignal(int signal) {
  watch(signal, EV_SIGNAL);
}

void Event::runAfter(Duration delay) {
  constexpr int64_t kMicrosPerSecond = 1'000'000;
  const int64_t micros = std::max<int64_t>(delay.count(), 0);
  const timeval timeout{micros / kMicrosPerSecond, micros % kMicrosPerSecond};
  loop_.checkThread();
  event_add(&event_, &timeout);
}

void Event::runSoon() {
  loop_.checkThread();
  event_active(&event_, EV_TIMEOUT, 0);
}

void Event::cancel() {
  loop_.checkThread();
  event_del(&event_);
}

void EventLoop::BaseDeleter::operator()(event_base* base) const {
  event_base_free(base);
}

EventLoop::EventLoop(Timers timers)
    : base_(makeBase(timers)), scratch_(kScratchBytes),
      wake_fd_(eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC)),
      wake_event_(*this, [this](short) { runPosted(); }),
      dispose_event_(*this, [this](short) { destroyDisposed(); }) {
  if (!wake_fd_) {
    throw std::system_error(errno, std::generic_category(), "cannot create an event loop");
  }
  wake_event_.watch(wake_fd_.get(), EV_READ);
}

EventLoop::~EventLoop() {
  destroyDisposed();
}

std::span<char> EventLoop::plainScratch() {
  plain_scratch_.resize(2 * kScratchBytes);
  return plain_scratch_;
}

void EventLoop::run() {
  const EventLoop* outer = std::exchange(loop_of_this_thread, this);
  is_running_ = true;
  event_base_dispatch(base_.get());
  destroyDisposed();
  is_running_ = false;
  loop_of_this_thread = outer;
}

void EventLoop::runUntil(const std::function<bool()>& is_done) {
  while (!is_done()) {
    event_base_loop(base_.get(), EVLOOP_ONCE);
  }
}

void EventLoop::checkThread() const {
  ensure(loop_of_this_thread == this || !is_running_);
}

void EventLoop::stop() {
  post([this] { event_base_loopexit(base_.get(), nullptr); });
}

void EventLoop::post(std::function<void()> task) {
  bool was_empty = false;
  {
    const std::lock_guard lock(posted_mutex_);
    was_empty = posted_.empty();
    posted_.push_back(std::move(task));
  }
  if (was_empty) {
    eventfd_write(wake_fd_.get(), 1);
  }
}

void EventLoop::call(const std::function<void()>& task) {
  const auto shared = std::make_shared<std::packaged_task<void()>>(task);
  const std::future<void> done = shared->get_future();
  post([shared] { (*shared)(); });
  done.wait();
}

void EventLoop::runPosted() {
  eventfd_t count = 0;
  eventfd_read(wake_fd_.get(), &count);
  std::vector<std::function<void()>> tasks;
  {
    const std::lock_guard lock(posted_mutex_);
    tasks.swap(posted_);
  }
  for (auto& task : tasks) {
    std::exchange(task, {})(); // It may hold a large body, which must not wait for the others.
  }
}

void EventLoop::dispose(std::unique_ptr<Disposable> object) {
  disposed_.push_back(std::move(object));
  dispose_event_.runSoon();
}

void EventLoop::destroyDisposed() {
  // A destructor may dispose of more.
  while (!disposed_.empty()) {
    const std::unique_ptr<Disposable> object = std::move(disposed_.back());
    disposed_.pop_back();
  }
}

} // namespace warmgate::net
