#pragma once

#include <map>

#include "gateway/http/client/client_connection.h"
#include "gateway/http/client/dialer.h"
#include "gateway/http/client/exchange.h"
#include "gateway/http/http2_session.h"
#include "gateway/net/send_queue.h"

namespace warmgate::http {

// An HTTP/2 connection to an origin. Cancelling an exchange resets its stream and no more.
class Http2ClientConnection final : public ClientConnection, private Http2Session {
public:
  Http2ClientConnection(Pool& pool, Dialer::Dialed dialed);

  bool hasRoom() const;
  // Until the server has said how many streams it takes, the connection carries one.
  bool isNew() const { return is_new_; }
  void carry(Exchange& exchange) override;
  void retire() override;
  // Pings, and takes no new stream until the server is heard from.
  void checkAlive();

private:
  struct Stream final : Carrier {
    Stream(Http2ClientConnection& on, int32_t stream_id) : owner(on), id(stream_id) {}
    void cancel(Exchange& cancelled) override;
    void onPauseChanged(bool is_paused) override;

    Http2ClientConnection& owner;
    const int32_t id;
    Exchange* exchange = nullptr; // Null once it has ended or was cancelled.
    net::SendQueue body;
    ResponseHead head;
    bool has_head = false;
    bool paused = false;
    size_t unacknowledged = 0; // Bytes whose window is withheld during a pause.
  };

  void onHeader(int32_t id, std::string_view name, std::string_view value) override;
  void onFrame(const nghttp2_frame& frame) override;
  void onStreamData(int32_t id, std::string_view bytes) override;
  void onStreamClosed(int32_t id, uint32_t error) override;
  ssize_t readBody(int32_t id, std::span<char> buffer, bool& last) override;
  void onFlushed() override;
  void onClosed(const std::string& failure) override;

  // Null unless it still has its exchange.
  Stream* find(int32_t id);
  void endHead(Stream& stream);
  void reset(Stream& stream);
  void disconnectPolitely();

  Pool& pool_;
  std::map<int32_t, Stream> streams_;
  net::Event idle_timeout_;
  net::Event ping_timeout_;
  bool is_new_ = true;
  bool idle_ = false;
  bool reused_ = false;
  bool retired_ = false;
  bool in_doubt_ = false;
  bool said_goodbye_ = false;
};

} // namespace warmgate::http
