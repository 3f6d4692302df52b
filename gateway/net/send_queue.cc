#include "gateway/net/send_queue.h"

#include <algorithm>
#include <array>
#include <cerrno>

#include <sys/socket.h>
#include <sys/uio.h>

#include "config/base/units.h"

namespace warmgate::net {
namespace {

constexpr size_t kSegmentsPerSend = 16;
// An idle connection keeps no more than this.
constexpr size_t kKeptCapacity = 4 * kKiB;

} // namespace

void SendQueue::copy(std::string_view bytes) {
  if (bytes.empty()) {
    return;
  }
  if (segments_.empty() || segments_.back().borrowed != nullptr) {
    segments_.emplace_back();
  }
  segments_.back().length += bytes.size();
  copied_.append(bytes);
  size_ += bytes.size();
}

void SendQueue::borrow(std::string_view bytes, std::shared_ptr<const void> owner) {
  if (size_ + bytes.size() <= kKeptCapacity / 2) {
    copy(bytes); // One buffer is faster to send than two.
  } else if (!bytes.empty()) {
    segments_.push_back({bytes.data(), bytes.size(), std::move(owner)});
    size_ += bytes.size();
  }
}

int SendQueue::sendTo(const Fd& socket, size_t enough) {
  for (const size_t before = size_; !empty() && before - size_ < enough;) {
    const ssize_t sent = sendOnce(socket);
    if (sent >= 0) {
      consume(sent);
    } else if (errno != EINTR) {
      return errno == EAGAIN ? 0 : errno;
    }
  }
  return 0;
}

ssize_t SendQueue::sendOnce(const Fd& socket) const {
  if (copied_.size() == size_) {
    return send(socket.get(), copied_.data(), size_, MSG_NOSIGNAL);
  }
  std::array<iovec, kSegmentsPerSend> parts; // NOLINT(*-member-init): filled below
  const size_t count = std::min(segments_.size(), parts.size());
  const char* next_copied = copied_.data();
  for (size_t i = 0; i < count; ++i) {
    const Segment& segment = segments_[i];
    const char* start = segment.borrowed;
    if (start == nullptr) {
      start = std::exchange(next_copied, next_copied + segment.length);
    }
    parts[i] = {const_cast<char*>(start), segment.length};
  }
  const msghdr message{.msg_iov = parts.data(), .msg_iovlen = count};
  return sendmsg(socket.get(), &message, MSG_NOSIGNAL);
}

std::string_view SendQueue::takeInto(std::span<char> buffer) {
  size_t taken = 0;
  const char* next_copied = copied_.data();
  for (auto segment = segments_.begin(); segment != segments_.end() && taken < buffer.size();
       ++segment) {
    const char* start = segment->borrowed;
    if (start == nullptr) {
      start = std::exchange(next_copied, next_copied + segment->length);
    }
    taken += std::string_view(start, segment->length).copy(&buffer[taken], buffer.size() - taken);
  }
  consume(taken);
  return {buffer.data(), taken};
}

void SendQueue::consume(size_t bytes) {
  if (bytes == size_) {
    clear();
    return;
  }
  size_ -= bytes;
  size_t copied_bytes = 0;
  auto segment = segments_.begin();
  while (bytes > 0) {
    const size_t taken = std::min(bytes, segment->length);
    bytes -= taken;
    segment->length -= taken;
    if (segment->borrowed != nullptr) {
      segment->borrowed += taken;
    } else {
      copied_bytes += taken;
    }
    if (segment->length == 0) {
      ++segment;
    }
  }
  segments_.erase(segments_.begin(), segment);
  copied_.erase(0, copied_bytes);
}

void SendQueue::clear() {
  segments_.clear();
  copied_.clear();
  if (copied_.capacity() > kKeptCapacity) {
    copied_.shrink_to_fit();
  }
  size_ = 0;
}

} // namespace warmgate::net
