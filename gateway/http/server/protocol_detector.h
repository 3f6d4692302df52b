#pragma once

#include <memory>
#include <string>

#include "gateway/http/server/server.h"
#include "gateway/net/connection.h"

namespace warmgate::http {

// Holds a new connection until its HTTP version is known, from ALPN or from its first bytes.
class ProtocolDetector final : public ServerConnection, private net::Connection::Handler {
public:
  ProtocolDetector(Server& server, net::Fd socket, Admission admission);

  void interrupt(Interruption /*cause*/) override { close(); }

private:
  void onSecured() override;
  void onData(std::string_view bytes) override;
  void onClosed(const std::string& failure) override;

  void handOver(bool http2, std::string_view first_bytes);
  void close();

  Server& server_;
  Admission admission_;
  std::unique_ptr<net::Connection> connection_;
  std::string peer_;
  std::string undecided_;
  net::Event timeout_;
};

} // namespace warmgate::http
