#include "gateway/http/server/protocol_detector.h"

#include <fmt/core.h>

#include "gateway/http/server/http1_server_connection.h"
#include "gateway/http/server/http2_server_connection.h"

namespace warmgate::http {
namespace {

constexpr std::string_view kPrefaceStart = "PRI * HTTP/2";
constexpr char kTlsHandshake = 0x16;

} // namespace

ProtocolDetector::ProtocolDetector(Server& server, net::Fd socket, Admission admission)
    : server_(server), admission_(std::move(admission)),
      timeout_(server.loop_, [this](short) { close(); }) {
  net::Connection::Handler& handler = *this;
  connection_ = std::make_unique<net::Connection>(server.loop_, std::move(socket),
                                                  net::Connection::Origin::Accepted, handler);
  connection_->setStallTimeout(admission_.limits.reader);
  if (admission_.tls) {
    peer_ = connection_->peer().text();
    connection_->startTls(*admission_.tls);
  }
  timeout_.runAfter(std::min(admission_.limits.sender, admission_.limits.idle));
}

void ProtocolDetector::onSecured() {
  handOver(connection_->choseHttp2(), {});
}

void ProtocolDetector::onData(std::string_view bytes) {
  if (!undecided_.empty()) {
    bytes = undecided_.append(bytes);
  }
  if (bytes.front() == kTlsHandshake) {
    peer_ = connection_->peer().text();
    onClosed("it speaks TLS, and this port does not");
  } else if (bytes.size() >= kPrefaceStart.size() || !kPrefaceStart.starts_with(bytes)) {
    handOver(bytes.starts_with(kPrefaceStart), bytes);
  } else if (undecided_.empty()) {
    undecided_ = bytes;
  }
}

void ProtocolDetector::handOver(bool http2, std::string_view first_bytes) {
  timeout_.cancel();
  server_.connections_.dispose(*this);
  const auto start = [&](auto& connection) {
    if (!first_bytes.empty()) {
      connection.onData(first_bytes);
    }
  };
  if (http2) {
    start(server_.connections_.emplace<Http2ServerConnection>(server_, std::move(connection_),
                                                              std::move(admission_)));
  } else {
    start(server_.connections_.emplace<Http1ServerConnection>(server_, std::move(connection_),
                                                              std::move(admission_)));
  }
}

void ProtocolDetector::onClosed(const std::string& failure) {
  if (failure.find("TLS") != std::string::npos && server_.on_failed_handshake_) {
    server_.on_failed_handshake_(fmt::format("client {}: {}", peer_, failure));
  }
  close();
}

void ProtocolDetector::close() {
  timeout_.cancel();
  connection_->close();
  server_.connections_.dispose(*this);
}

} // namespace warmgate::http
