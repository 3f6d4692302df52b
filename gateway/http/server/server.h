#pragma once

#include <functional>
#include <memory>
#include <optional>

#include "gateway/http/server/stream.h"
#include "gateway/net/event_loop.h"
#include "gateway/net/fd.h"
#include "gateway/net/owned_set.h"

namespace warmgate::net {
class TlsContext;
}

namespace warmgate::http {

struct ServerLimits {
  size_t max_head = kUsualHeadBytes;
  size_t max_streams = 256;
  Duration sender = std::chrono::seconds(60); // For a handshake or a head; see also `UploadPace`.
  Duration reader = std::chrono::seconds(60); // To take any of a response that is waiting.
  Duration idle = std::chrono::seconds(75);   // Between requests.
  Duration linger = std::chrono::seconds(10); // For a client to finish sending and read a refusal.
};

// The terms on which one connection is served.
struct Admission {
  ServerLimits limits;
  std::shared_ptr<const net::TlsContext> tls; // Null for plain HTTP.
  std::optional<ProtocolError> refusal;       // If set, its request gets this and it is closed.
  std::shared_ptr<const void> permit;         // Kept for as long as it is open.
  std::string peer;                           // Its address, where the handlers need that.
};

// A client's connection as its server sees it, whatever the HTTP version.
class ServerConnection : public net::Disposable {
public:
  // Tells its client to send no more requests, if the protocol can.
  virtual void drain() {}
  // Tells its handlers, and closes.
  virtual void interrupt(Interruption cause) = 0;
};

// The client connections of one loop.
class Server {
public:
  using OnFailedHandshake = std::function<void(std::string_view message)>;

  Server(net::EventLoop& loop, HandlerFactory factory, OnFailedHandshake on_failed_handshake = {});
  ~Server();

  void adopt(net::Fd socket, Admission admission = {});
  // From now on each connection tells its client to leave, with its next response. `on_quiet` runs
  // once, when no request is in progress and the clients have left or have been idle for a while.
  void drain(std::function<void()> on_quiet);
  // Interrupts the requests in progress and closes every connection.
  void closeAll();

private:
  friend class ProtocolDetector;
  friend class Http1ServerConnection;
  friend class Http2ServerConnection;
  friend class Http2ServerStream;

  void countBusy(bool busy);
  void checkQuiet();

  net::EventLoop& loop_;
  HandlerFactory factory_;
  OnFailedHandshake on_failed_handshake_;
  net::OwnedSet<ServerConnection> connections_;
  size_t busy_ = 0;
  bool draining_ = false;
  std::function<void()> on_quiet_;
  MonoTime busy_until_; // Kept only while it drains.
  net::Event quiet_check_{loop_, [this](short) { checkQuiet(); }};
};

} // namespace warmgate::http
