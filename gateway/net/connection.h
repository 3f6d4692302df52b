#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string_view>

#include "gateway/net/event_loop.h"
#include "gateway/net/fd.h"
#include "gateway/net/send_queue.h"

namespace warmgate::net {

// A TCP connection on one loop. Writes are gathered and sent when the current callback returns,
// so no method here calls back into the handler.
class Connection {
public:
  class Handler {
  public:
    virtual ~Handler() = default;
    virtual void onConnected() {}
    // Where the next read should land, to save a copy. Empty leaves it to the loop's scratch.
    virtual std::span<char> readWindow() { return {}; }
    virtual void onData(std::string_view bytes) = 0;
    // All that was written has been sent.
    virtual void onDrained() {}
    // The peer closed (0) or the connection failed (`errno`). The last callback.
    virtual void onClosed(int error) = 0;
  };

  enum class Origin : uint8_t { Accepted, Connecting };
  // Whether a peer that hangs up during a pause is reported at once, or after its unread bytes.
  enum class Hangup : uint8_t { AtOnce, AfterData };

  Connection(EventLoop& loop, Fd socket, Origin origin, Handler& handler);

  void write(std::string_view bytes);
  // Without a copy: `owner` keeps the bytes alive.
  void write(std::string_view bytes, std::shared_ptr<const void> owner);
  size_t unsent() const { return queue_.size(); }
  // Sends what the socket takes right now.
  void flush();

  void pauseReading(Hangup hangup);
  void resumeReading();
  void shutdownWrites();
  // Drops what is unsent. No callback follows.
  void close();

private:
  void onReady(short what);
  void finishConnecting();
  void send();
  void receive();
  void checkHangup();
  void closeAndReport(int error);
  void updateInterest();

  EventLoop& loop_;
  Fd socket_;
  Handler& handler_;
  SendQueue queue_;
  Event ready_;
  Event send_soon_;
  short interest_ = 0;
  bool connecting_;
  bool paused_ = false;
  Hangup hangup_ = Hangup::AtOnce;
  bool socket_full_ = false;
  bool send_failed_ = false;
};

} // namespace warmgate::net
