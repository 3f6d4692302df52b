#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "gateway/http/message.h"

namespace warmgate::http {

class Http1ClientConnection;
class Pool;

// Slices of immutable bytes, which `owner` keeps alive.
struct Body {
  std::vector<std::string_view> slices;
  std::shared_ptr<const void> owner;

  static Body of(std::string text);
  size_t size() const;
};

struct Request {
  std::string_view method = "POST"; // A literal.
  std::string target;
  Headers headers; // The connection adds the host and the framing.
  Body body;
  bool keep_alive = true;
};

struct Failure {
  enum class Kind : uint8_t {
    Unreachable, // No response began.
    TimedOut,
    Truncated,
    PausedTooLong, // The handler left it paused for the whole idle timeout.
  };

  Kind kind;
  std::string cause;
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

// One upstream request. It needs no client, and destroying it cancels it at once.
class Exchange {
public:
  Exchange(Pool& pool, Request request, ResponseHandler& handler);
  Exchange(const Exchange&) = delete;
  Exchange& operator=(const Exchange&) = delete;
  ~Exchange();

  void pause();
  void resume();

private:
  friend class Http1ClientConnection;

  Request request_;
  ResponseHandler& handler_;
  Http1ClientConnection* connection_ = nullptr; // Null once it has ended.
};

} // namespace warmgate::http
