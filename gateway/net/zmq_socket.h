#pragma once

#include <functional>
#include <initializer_list>
#include <memory>
#include <string>
#include <vector>

#include "config/address.h"
#include "config/base/result.h"
#include "gateway/net/event_loop.h"

namespace warmgate::net {

// A ZeroMQ socket over TCP, whose messages come on a loop. It never blocks, and it reconnects by
// itself. What its peer has no room for is dropped.
class ZmqSocket {
public:
  enum class Kind : uint8_t { Publisher, Subscriber, Router, Dealer };
  using Frames = std::vector<std::string>;
  // It must not destroy the socket.
  using OnMessage = std::function<void(Frames)>;

  ZmqSocket(EventLoop& loop, Kind kind, OnMessage on_message = {});

  Result<void> connect(const config::HostPort& address);
  // Gives the port, which the system chooses if asked for 0.
  Result<uint16_t> bind(const config::HostPort& address);
  void send(std::initializer_list<std::string_view> frames);
  void setPaused(bool paused);

private:
  Result<void> attach(int (*how)(void*, const char*), const config::HostPort& address);
  void drain();
  bool receive(Frames& frames);

  std::unique_ptr<void, int (*)(void*)> socket_;
  OnMessage on_message_;
  Event readable_;
  Event again_;
  bool paused_ = false;
};

} // namespace warmgate::net
