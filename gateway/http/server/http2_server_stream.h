#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>

#include "gateway/http/server/http2_server_connection.h"
#include "gateway/http/server/stream.h"
#include "gateway/http/server/upload_pace.h"
#include "gateway/net/send_queue.h"

namespace warmgate::http {

// One request and its response on an HTTP/2 connection. It pauses by withholding window.
class Http2ServerStream final : public net::Disposable, private ServerStream {
public:
  Http2ServerStream(Http2ServerConnection& connection, int32_t id);

  void onHeader(std::string_view name, std::string_view value);
  void onHeadEnd(bool has_no_body);
  void onBody(std::string_view bytes);
  void onRequestEnd();
  // Unless the request has been taken whole, or answered.
  void reject(ProtocolError error);
  ssize_t readResponse(std::span<char> buffer, bool& last);
  // Gives the handler what had to wait for a callback of its own.
  void wake();
  void interruptHandler(Interruption cause);
  // The stream is gone. No callback follows.
  void close(Interruption cause);

private:
  enum class State : uint8_t { ReadingHead, ReadingBody, Responding, Finishing, Closed };

  void sendHead(int status, const Headers& headers, std::optional<uint64_t> length) override;
  void sendData(std::string_view bytes) override;
  void sendEnd() override;
  void abort() override;
  bool congested() const override;
  std::string_view peer() const override { return connection_.admission_.peer; }
  void pauseReceiving() override;
  void resumeReceiving() override;

  nghttp2_session* session() const { return connection_.session(); }
  void createHandler();
  void inviteBody();
  void deliverBody(std::string_view bytes);
  void wakeAfterFlush();
  void finishResponse();

  void onTimeout();

  Http2ServerConnection& connection_;
  const ServerLimits& limits_;
  const int32_t id_;
  const MonoTime first_byte_;
  State state_ = State::ReadingHead;
  std::unique_ptr<RequestHandler> handler_;
  net::Event timeout_; // For the sender while it sends, and then for the reader.

  RequestHead head_;
  std::string cookies_;
  size_t head_bytes_ = 0;
  size_t head_fields_ = 0;
  UploadPace pace_;
  std::string undelivered_; // What came during a pause: at most the stream's window.
  bool request_ended_ = false;
  bool paused_ = false;
  bool invited_ = false;
  bool owes_continue_ = false;

  net::SendQueue response_;
  bool head_only_ = false;
  bool aborted_ = false;
  bool was_congested_ = false;
};

} // namespace warmgate::http
