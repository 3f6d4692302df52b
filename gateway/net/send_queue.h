#pragma once

#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "gateway/net/fd.h"

namespace warmgate::net {

// Bytes on their way to a socket: small ones copied, large ones borrowed from their owner.
class SendQueue {
public:
  void copy(std::string_view bytes);
  void borrow(std::string_view bytes, std::shared_ptr<const void> owner);
  size_t size() const { return size_; }
  bool empty() const { return size_ == 0; }

  // Sends until the queue is empty, the socket is full, or `enough` bytes have gone. Returns 0, or
  // `errno` on a failure.
  int sendTo(const Fd& socket, size_t enough = SIZE_MAX);
  // Moves the first bytes into `buffer`, and gives that part of it.
  std::string_view takeInto(std::span<char> buffer);
  void clear();

private:
  struct Segment {
    const char* borrowed = nullptr; // If null, the next `length` bytes of `copied_`.
    size_t length = 0;
    std::shared_ptr<const void> owner;
  };

  ssize_t sendOnce(const Fd& socket) const;
  void consume(size_t bytes);

  std::string copied_;
  std::vector<Segment> segments_;
  size_t size_ = 0;
};

} // namespace warmgate::net
