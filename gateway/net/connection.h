#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "config/address.h"
#include "gateway/net/event_loop.h"
#include "gateway/net/fd.h"
#include "gateway/net/send_queue.h"
#include "gateway/net/tls/tls_server.h"

namespace warmgate::net {

class TlsContext;

// A TCP connection on one loop, with or without TLS. Writes are gathered and sent when the current
// callback returns, so no method here calls back into the handler.
class Connection {
public:
  class Handler {
  public:
    virtual ~Handler() = default;
    virtual void onConnected() {}
    virtual void onSecured() {}
    // Where the next read should land, to save a copy. Empty leaves it to the loop's scratch.
    virtual std::span<char> readWindow() { return {}; }
    virtual void onData(std::string_view bytes) = 0;
    // All that was written has been sent.
    virtual void onDrained() {}
    // The last callback. `failure` is for people, and empty if the peer simply closed.
    virtual void onClosed(const std::string& failure) = 0;
  };

  enum class Origin : uint8_t { Accepted, Connecting };
  // Whether a peer that hangs up during a pause is reported at once, or after its unread bytes.
  enum class Hangup : uint8_t { AtOnce, AfterData };

  Connection(EventLoop& loop, Fd socket, Origin origin, Handler& handler);
  ~Connection();

  void setHandler(Handler& handler) { handler_ = &handler; }
  // All further bytes are encrypted. A client names the server that it expects.
  void startTls(const TlsContext& context, const TlsServer& server = {});
  bool choseHttp2() const;
  // The connection fails if the peer takes none of what is unsent for this long.
  void setStallTimeout(Duration timeout) { stall_timeout_ = timeout; }
  bool stalled() const { return stalled_; }
  config::HostPort peer() const;

  void write(std::string_view bytes);
  // Without a copy: `owner` keeps the bytes alive.
  void write(std::string_view bytes, std::shared_ptr<const void> owner);
  size_t unsent() const;
  // Bytes that the kernel has accepted but not yet delivered.
  size_t unacknowledged() const;
  // Sends what the socket takes right now.
  void flush();

  void pauseReading(Hangup hangup);
  void resumeReading();
  void shutdownWrites();
  // Drops what is unsent. No callback follows.
  void close();

private:
  struct Tls;

  void onReady(short what);
  void finishConnecting();
  void send();
  int sendEncrypted();
  void dropUnsent();
  void watchForStall(bool progressed);
  // True if the read filled its buffer, so more may be waiting.
  bool receive();
  void decrypt(std::string_view bytes);
  void checkHangup();
  void closeAndReport(const std::string& failure);
  void updateInterest();

  EventLoop& loop_;
  Fd socket_;
  Handler* handler_;
  SendQueue queue_;
  std::unique_ptr<Tls> tls_;
  Event ready_;
  Event send_soon_;
  std::unique_ptr<Event> stall_timer_; // While the socket is full.
  std::optional<Duration> stall_timeout_;
  short interest_ = 0;
  bool connecting_;
  bool paused_ = false;
  Hangup hangup_ = Hangup::AtOnce;
  bool socket_full_ = false;
  bool send_failed_ = false;
  bool stalled_ = false;
};

} // namespace warmgate::net
