#pragma once

#include <cstdint>
#include <memory>

#include "gateway/http/http1_parser.h"
#include "gateway/http/server.h"
#include "gateway/http/stream.h"
#include "gateway/net/connection.h"

namespace warmgate::http {

// A client's HTTP/1.1 connection: one request at a time, pipelined ones in order.
class Http1ServerConnection final : public net::Disposable,
                                    private net::Connection::Handler,
                                    private ServerStream {
public:
  Http1ServerConnection(Server& server, net::Fd socket);

  // Tells the handler, if there is one, and closes.
  void interrupt(Interruption cause);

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
  void onData(std::string_view bytes) override;
  void onDrained() override;
  void onClosed(int error) override;

  void sendHead(int status, const Headers& headers, std::optional<uint64_t> length) override;
  void sendData(std::string_view bytes) override;
  void sendEnd() override;
  void abort() override;
  bool congested() const override;
  void pauseReceiving() override;
  void resumeReceiving() override;

  bool reading() const;
  void parse();
  void beginRequest();
  void deliverBody();
  void endRequest();
  void rejectRequest();
  void createHandler();
  void inviteBody();
  void finishResponse();
  void afterResponse();
  void close();

  Server& server_;
  net::Connection connection_;
  Http1Parser parser_{Http1Parser::Reads::Requests};
  std::unique_ptr<RequestHandler> handler_;
  net::Event timeout_;
  net::Event continue_soon_;
  State state_ = State::Idle;
  MonoTime first_byte_;
  uint64_t body_left_ = 0; // Of a declared length; 0 for a body in chunks.
  bool busy_ = false; // Counted by the server: from a request's head until its response is sent.
  bool paused_ = false;
  bool keep_alive_ = false;
  bool owes_continue_ = false;
  bool head_only_ = false;
  bool chunked_ = false;
};

} // namespace warmgate::http
