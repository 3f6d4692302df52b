#include "gateway/call/body_receiver.h"

#include <algorithm>

#include <fmt/core.h>

#include "gateway/net/clock.h"
#include "gateway/request/content_decoder.h"
#include "gateway/runtime/worker.h"

namespace warmgate::gateway {
namespace {

using journal::Code;
using journal::Phases;

constexpr size_t kFirstGrant = 64 * kKiB;
constexpr size_t kLargestReservation = kMiB;
constexpr size_t kGrowthFactor = 4;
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

size_t BodyReceiver::bodyLimit() const {
  return std::min(limits().max_body, limits().max_buffered);
}

size_t BodyReceiver::longestBody() const {
  return request_.head().body_length.value_or(bodyLimit());
}

void BodyReceiver::begin() {
  if (longestBody() > bodyLimit()) {
    on_refused_(tooLarge());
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
    on_refused_(tooLarge());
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

Result<void, Refusal> BodyReceiver::end() {
  if (!request_.encoding().empty()) {
    if (auto decoded = decode(); !decoded) {
      return decoded;
    }
  }
  if (const size_t size = request_.bodySize(); size < granted_ && request_.allocate(size)) {
    request_.lease().shrinkTo(size);
  }
  return {};
}

// Both forms count against the budget until it is done.
Result<void, Refusal> BodyReceiver::decode() {
  const std::string encoded = request_.takeBody();
  const auto decoder = ContentDecoder::of(request_.encoding(), encoded);
  for (size_t room = kFirstGrant + kGrowthFactor * encoded.size();; room *= 2) {
    room = std::min(room, bodyLimit() + 1);
    const size_t needed =
        std::max(granted_, std::min(room + encoded.size(), limits().max_buffered));
    if (!request_.lease().tryGrowTo(needed) || !request_.allocate(room)) {
      return fail(Refusal{Code::MemoryPressure, "other bodies fill limits.max_buffered"});
    }
    granted_ = needed;
    const Result<size_t> filled = decoder->read(request_.freeSpace());
    if (!filled) {
      return fail(Refusal{Code::InvalidRequest, fmt::format("the body is not valid {}: {}",
                                                            request_.encoding(), filled.error())});
    }
    request_.append({request_.freeSpace().data(), *filled});
    if (request_.bodySize() < room) {
      return {};
    }
    if (room > bodyLimit()) {
      return fail(tooLarge());
    }
  }
}

Refusal BodyReceiver::tooLarge() const {
  const bool by_max_body = limits().max_body <= limits().max_buffered;
  return {Code::RequestTooLarge,
          fmt::format("the body is larger than limits.{}, which is {}",
                      by_max_body ? "max_body" : "max_buffered", describeSize(bodyLimit()))};
}

} // namespace warmgate::gateway
