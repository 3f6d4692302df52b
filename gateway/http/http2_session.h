#pragma once

#include <memory>
#include <span>
#include <string_view>
#include <vector>

#include <nghttp2/nghttp2.h>

#include "gateway/http/headers.h"
#include "gateway/net/connection.h"

namespace warmgate::http {

// What both ends of HTTP/2 share: an nghttp2 session on a connection, with flow control by hand.
// Frames leave when the current callback returns, as fast as the socket takes them.
class Http2Session : protected net::Connection::Handler {
public:
  void onData(std::string_view bytes) override;

protected:
  enum class Role : uint8_t { Server, Client };

  Http2Session(net::EventLoop& loop, std::unique_ptr<net::Connection> connection, Role role,
               std::span<const nghttp2_settings_entry> settings);
  ~Http2Session() override;

  virtual void onHeadersBegin(int32_t /*stream*/) {}
  virtual void onHeader(int32_t stream, std::string_view name, std::string_view value) = 0;
  virtual void onFrame(const nghttp2_frame& frame) = 0;
  virtual void onFrameSent(const nghttp2_frame& /*frame*/) {}
  virtual void onInvalidFrame(int32_t /*stream*/, std::string_view /*cause*/) {}
  // The stream's window is the receiver's to reopen; the connection's is reopened here.
  virtual void onStreamData(int32_t stream, std::string_view bytes) = 0;
  virtual void onStreamClosed(int32_t stream, uint32_t error) = 0;
  // Gives a count, or NGHTTP2_ERR_DEFERRED until `nghttp2_session_resume_data`.
  virtual ssize_t readBody(int32_t stream, std::span<char> buffer, bool& last) = 0;
  // After each round of sending.
  virtual void onFlushed() = 0;

  nghttp2_session* session() const { return session_; }
  net::Connection& connection() { return *connection_; }
  const nghttp2_data_provider* bodyProvider() const;
  void flushSoon();
  void flush();
  // Neither side has more to say, and all has been sent.
  bool finished() const;
  // No callback follows.
  void disconnect();
  bool disconnected() const { return disconnected_; }

  // For nghttp2, which copies them.
  static nghttp2_nv field(std::string_view name, std::string_view value);
  static void addFields(std::vector<nghttp2_nv>& fields, const Headers& headers);
  static bool endsStream(const nghttp2_frame& frame);

private:
  static const nghttp2_session_callbacks* callbacks();
  void onDrained() override { flush(); }

  std::unique_ptr<net::Connection> connection_;
  nghttp2_session* session_ = nullptr;
  net::Event flush_soon_;
  bool disconnected_ = false;
};

} // namespace warmgate::http
