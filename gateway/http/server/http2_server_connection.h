#pragma once

#include <map>
#include <memory>
#include <vector>

#include "gateway/http/http2_session.h"
#include "gateway/http/server/server.h"

namespace warmgate::http {

class Http2ServerStream;

// A client's HTTP/2 connection. It passes each frame to its stream.
class Http2ServerConnection final : public ServerConnection, public Http2Session {
public:
  Http2ServerConnection(Server& server, std::unique_ptr<net::Connection> connection,
                        Admission admission);
  ~Http2ServerConnection() override;

  void drain() override;
  void interrupt(Interruption cause) override;

private:
  friend class Http2ServerStream;

  void onHeadersBegin(int32_t id) override;
  void onHeader(int32_t id, std::string_view name, std::string_view value) override;
  void onFrame(const nghttp2_frame& frame) override;
  void onFrameSent(const nghttp2_frame& frame) override;
  void onInvalidFrame(int32_t id, std::string_view cause) override;
  void onStreamData(int32_t id, std::string_view bytes) override;
  void onStreamClosed(int32_t id, uint32_t error) override;
  ssize_t readBody(int32_t id, std::span<char> buffer, bool& last) override;
  void onFlushed() override;
  void onClosed(const std::string& failure) override;

  Http2ServerStream* find(int32_t id);
  void goAway();
  void onTimeout();
  void checkDelivery();
  void setBusy(bool busy);

  Server& server_;
  Admission admission_;
  std::map<int32_t, std::unique_ptr<Http2ServerStream>> streams_;
  std::vector<int32_t> to_wake_; // Streams with something for their handlers after the flush.
  net::Event timeout_;
  net::Event delivery_check_;
  net::Event notice_ends_;
  size_t undelivered_ = SIZE_MAX; // At the last check, which runs only while it lingers.
  bool busy_ = false;
  bool idle_ = false; // Its timeout runs.
  bool has_given_notice_ = false;
  bool going_away_ = false;
  bool lingering_ = false;
};

} // namespace warmgate::http
