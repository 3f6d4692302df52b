#include "gateway/call/body_receiver.h"

#include <algorithm>

#include <fmt/core.h>

#include "gateway/net/clock.h"
#include "gateway/request/whole_body.h"
#include "gateway/runtime/worker.h"

namespace warmgate::gateway {
namespace {

using journal::Code;
using journal::Phases;

constexpr size_t kLargestReservation = kMiB;
constexpr size_t kMinWaitingBodies = 256;

// An unread body has no route yet, so it waits no longer than any route allows.
Duration shortestMaxWait(const config::Config& config) {
  Duration shortest = Duration::max();
  for (const config::Route& route : config.routes) {
    shortest = std::min(shortest, route.queue.max_wait);
  }
  return shortest;
}

} // namespace

size_t BodyReceiver::longestBody() const {
  return request_.head().body_length.value_or(bodyLimit(limits()));
}

void BodyReceiver::begin() {
  if (longestBody() > bodyLimit(limits())) {
    on_refused_(bodyTooLarge(limits()));
  } else {
    growTo(kFirstGrant);
  }
}

bool BodyReceiver::growTo(size_t bytes) {
  granted_ = std::min(bytes, longestBody());
  // A body of usual size gets its whole buffer at once and never moves. A larger one gets memory
  // only as it arrives.
  if (!request_.allocate(longestBody() <= kLargestReservation ? longestBody() : granted_)) {
    on_refused_({Code::MemoryPressure, "the system has no memory for this body"});
    return false;
  }
  if (request_.lease().tryGrowTo(granted_)) {
    return true;
  }
  // On HTTP/2 even a body that is not read arrives as far as its stream's first window.
  const size_t max_waiting = std::max(limits().max_buffered / 4 / kFirstGrant, kMinWaitingBodies);
  if (request_.bodySize() == 0 && request_.lease().wouldCrowd(max_waiting)) {
    on_refused_({Code::MemoryPressure, "too many bodies wait for limits.max_buffered"});
    return false;
  }
  waitForMemory();
  return true;
}

void BodyReceiver::waitForMemory() {
  client_.pauseReceiving();
  record_.enter(&Phases::wait);
  waiting_since_ = net::now();
  deadline_ = std::make_unique<net::Event>(worker_.loop(), [this](short) {
    on_refused_({Code::MemoryPressure, "other bodies fill limits.max_buffered"});
  });
  deadline_->runAfter(shortestMaxWait(request_.snapshot()->config));
  request_.lease().waitToGrowTo(granted_, [&worker = worker_, id = record_.id()] {
    worker.loop().post([&worker, id] { worker.wake(id); });
  });
}

void BodyReceiver::onMemoryGranted() {
  stopWaiting();
  client_.resumeReceiving();
}

void BodyReceiver::stopWaiting() {
  if (const std::optional<MonoTime> since = std::exchange(waiting_since_, {})) {
    deadline_->cancel();
    record_.addMemoryWait(net::now() - *since);
    record_.enter(&Phases::receive);
  }
}

std::span<char> BodyReceiver::window() {
  return request_.freeSpace().first(granted_ - request_.bodySize());
}

void BodyReceiver::take(std::string_view bytes) {
  const size_t size = request_.bodySize() + bytes.size();
  if (size > longestBody()) {
    on_refused_(bodyTooLarge(limits()));
    return;
  }
  // Bytes that were read in place must be taken before the buffer can move.
  const bool fits = size <= granted_;
  if (fits) {
    request_.append(bytes);
  }
  if (size >= granted_ && granted_ < longestBody() && growTo(kGrowthFactor * size) && !fits) {
    request_.append(bytes);
  }
}

} // namespace warmgate::gateway
