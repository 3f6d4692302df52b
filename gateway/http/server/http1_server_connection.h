#pragma once

#include <cstdint>
#include <memory>

#include "gateway/http/http1_parser.h"
#include "gateway/http/server/server.h"
#include "gateway/http/server/stream.h"
#include "gateway/http/server/upload_pace.h"
#include "gateway/net/connection.h"

namespace warmgate::http {

// A client's HTTP/1.1 connection: one request at a time, pipelined ones in order.
class Http1ServerConnection final : public ServerConnection,
                                    private net::Connection::Handler,
                                    private ServerStream {
public:
  Http1ServerConnection(Server& server, std::unique_ptr<net::Connection> connection,
                        Admission admission);

  void interrupt(Interruption cause) override;
  void onData(std::string_view bytes) override;

private:
  enum class State : uint8_t {
    Idle,
    ReadingHead,
    ReadingBody,
    Responding, // The request is whole, or is broken and will not be read further.
    Finishing,  // The response is whole, and not yet all sent.
    Lingering,  // The last response is sent. Closing on unread input could destroy it.
    Closed,
  };

  std::span<char> readWindow() override;
  void onDrained() override;
  void onClosed(const std::string& failure) override;

  void sendHead(int status, const Headers& headers, std::optional<uint64_t> length) override;
  void sendData(std::string_view bytes) override;
  void sendEnd() override;
  void abort() override;
  bool congested() const override;
  std::string_view peer() const override { return admission_.peer; }
  bool endsByClosing() const override { return parser_.isHttp10(); }
  void pauseReceiving() override;
  void resumeReceiving() override;

  bool reading() const;
  void parse();
  void beginRequest();
  void deliverBody();
  void endRequest();
  void rejectRequest(const ProtocolError& error);
  void onTimeout();
  void createHandler();
  void inviteBody();
  void finishResponse();
  void afterResponse();
  void close();

  Server& server_;
  Admission admission_;
  std::unique_ptr<net::Connection> connection_;
  Http1Parser parser_;
  UploadPace pace_;
  std::unique_ptr<RequestHandler> handler_;
  net::Event timeout_;
  net::Event continue_soon_;
  State state_ = State::Idle;
  MonoTime first_byte_;
  uint64_t body_left_ = 0; // Of a declared length; 0 for a body in chunks.
  bool busy_ = false; // Counted by the server: from a request's head until its response is sent.
  bool head_is_due_ = false;
  bool paused_ = false;
  bool keep_alive_ = false;
  bool owes_continue_ = false;
  bool head_only_ = false;
  bool chunked_ = false;
};

} // namespace warmgate::http
