#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "gateway/http/message.h"
#include "gateway/net/event_loop.h"
#include "gateway/net/offload.h"

namespace warmgate::http {

class Exchange;
class Pool;

// Slices of immutable bytes, which `owner` keeps alive.
struct Body {
  std::vector<std::string_view> slices;
  std::shared_ptr<const void> owner;

  static Body of(std::string text);
  size_t size() const;
};

struct Request {
  std::string_view method = "POST"; // A literal, or kept alive by the body's owner.
  std::string target;
  Headers headers; // The connection adds the host and the framing.
  Body body;
  bool keep_alive = true;
  // For a body that takes long to make. The request leaves once `helper` has made it.
  std::function<Body()> make_body;
  net::EventLoop* helper = nullptr;
};

struct Failure {
  enum class Kind : uint8_t {
    Unreachable, // No response began.
    TimedOut,
    Truncated,
    Exhausted, // We are out of descriptors or memory; the server is not at fault.
  };

  Kind kind;
  std::string cause;
  bool sent = true;      // If not, the server cannot have seen the request.
  bool repeated = false; // Another request on the same connection has reported this very fault.
  bool in_tls_handshake = false;
  bool is_silence = false; // The server did not answer at all, not even to refuse the connection.
};

// A handler may destroy its exchange from any callback. None comes from inside a call to it.
class ResponseHandler {
public:
  virtual ~ResponseHandler() = default;
  // The request is leaving on an open connection. Not called if the pool had one ready.
  virtual void onConnected() {}
  virtual void onResponseHead(ResponseHead head) = 0;
  virtual void onResponseBody(std::string_view bytes) = 0;
  // One of these two comes last.
  virtual void onResponseEnd() = 0;
  virtual void onFailure(const Failure& failure) = 0;
};

// The current holder of an exchange: the pool, an HTTP/1.1 connection or an HTTP/2 stream.
class Carrier {
public:
  virtual ~Carrier() = default;
  // The exchange is going away.
  virtual void cancel(Exchange& exchange) = 0;
  virtual void onPauseChanged(bool /*paused*/) {}
};

// One upstream request. It needs no client, and destroying it cancels it at once.
class Exchange {
public:
  Exchange(Pool& pool, Request request, ResponseHandler& handler);
  Exchange(const Exchange&) = delete;
  Exchange& operator=(const Exchange&) = delete;
  ~Exchange();

  // Asks the server to hold back. What is on its way may still come, and no timeout runs.
  void pause() { setPaused(true); }
  void resume() { setPaused(false); }
  // From now on `first_byte` runs until `onOutput`, and again from each one to the next.
  void awaitOutput() { awaits_output_ = true; }
  void onOutput();
  // The helper has not finished its body, so nothing has been sent.
  bool isBeingMade() const { return making_ && making_->isRunning(); }

private:
  friend class Pool;
  friend class Http1ClientConnection;
  friend class Http2ClientConnection;

  // The carrier's side. Each `deliver` may destroy the exchange.
  void board(Carrier& carrier, bool reused_connection);
  void deliverHead(ResponseHead head);
  void deliverBody(std::string_view bytes);
  // The carrier has let go before each of these.
  void deliverEnd();
  void deliverFailure(Failure failure);
  void onConnectionLost(std::string_view how, bool unanswered);
  void onRefusedUnread();

  void setPaused(bool paused);
  void restartTimeout();
  void onTimeout();
  void sendAgain();

  Pool& pool_;
  Request request_;
  ResponseHandler& handler_;
  Carrier* carrier_ = nullptr; // Null while its body is made, and once it has ended.
  net::Event timeout_;
  std::optional<net::Offload> making_;
  MonoTime heard_at_;
  MonoTime output_at_;
  std::optional<MonoTime> reused_at_;
  int resends_ = 0;
  bool boarded_ = false;
  bool lost_with_another_ = false;
  bool has_head_ = false;
  bool awaits_output_ = false;
  bool has_output_ = false;
  bool paused_ = false;
};

} // namespace warmgate::http
