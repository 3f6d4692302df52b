#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string_view>

#include "config/base/units.h"
#include "gateway/http/message.h"
#include "gateway/net/event_loop.h"

// One request and its response as a server sees them, whatever the HTTP version.
namespace warmgate::http {

// No method calls back into the handler. After `sendEnd` or `abort`, the handler gets no more
// callbacks, must not use the stream again, and is destroyed when the current callback returns.
class ServerStream {
public:
  virtual ~ServerStream() = default;

  // The stream adds the framing. It may be sent before the request has been read in full.
  virtual void sendHead(int status, const Headers& headers, std::optional<uint64_t> length) = 0;
  // Leaves for the client when the current callback returns.
  virtual void sendData(std::string_view bytes) = 0;
  virtual void sendEnd() = 0;
  // Ends the response so that the client can tell that it is not whole.
  virtual void abort() = 0;
  // Whether the client has fallen behind. If so, stop sending until `onWritable`.
  virtual bool congested() const = 0;
  // Whether a response of no declared length ends just as one that is aborted does.
  virtual bool endsByClosing() const { return false; }

  // As its `Admission` has it.
  virtual std::string_view peer() const { return {}; }

  // While paused, the body is left unread; a client that leaves is still noticed.
  virtual void pauseReceiving() = 0;
  virtual void resumeReceiving() = 0;

  // A whole response.
  void respond(int status, const Headers& headers, std::string_view body) {
    sendHead(status, headers, body.size());
    sendData(body);
    sendEnd();
  }
};

enum class Interruption : uint8_t { ClientLeft, ClientStalled, ServerStopping };

class RequestHandler : public net::Disposable {
public:
  virtual void onHead(RequestHead head) = 0;
  // Where the body's next bytes should land, to save a copy; `onBody` then points into it.
  virtual std::span<char> bodyWindow() { return {}; }
  virtual void onBody(std::string_view bytes) = 0;
  virtual void onEnd() = 0;
  // In place of any of the above. The handler must respond, and is given no more of the request.
  virtual void onRejected(const ProtocolError& error) = 0;
  virtual void onWritable() {}
  // The last callback. The handler may still respond, in case the client can read it.
  virtual void onInterrupted(Interruption /*cause*/) {}
};

// `first_byte` is when the request began to arrive.
using HandlerFactory =
    std::function<std::unique_ptr<RequestHandler>(ServerStream& stream, MonoTime first_byte)>;

} // namespace warmgate::http
