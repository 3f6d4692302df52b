#include "gateway/http/server/http1_server_connection.h"

#include <algorithm>
#include <array>
#include <charconv>

#include <fmt/format.h>

#include "gateway/net/clock.h"

namespace warmgate::http {
namespace {

constexpr size_t kCongestedBytes = 256 * kKiB;
// Pipelined requests beyond this wait in the socket.
constexpr size_t kMaxPipelinedBytes = 64 * kKiB;

std::string_view reasonPhrase(int status) {
  switch (status) {
  case 200:
    return "OK";
  case 400:
    return "Bad Request";
  case 401:
    return "Unauthorized";
  case 403:
    return "Forbidden";
  case 404:
    return "Not Found";
  case 408:
    return "Request Timeout";
  case 413:
    return "Content Too Large";
  case 429:
    return "Too Many Requests";
  case 431:
    return "Request Header Fields Too Large";
  case 500:
    return "Internal Server Error";
  case 502:
    return "Bad Gateway";
  case 503:
    return "Service Unavailable";
  case 504:
    return "Gateway Timeout";
  default:
    return "";
  }
}

} // namespace

Http1ServerConnection::Http1ServerConnection(Server& server,
                                             std::unique_ptr<net::Connection> connection,
                                             Admission admission)
    : server_(server), admission_(std::move(admission)), connection_(std::move(connection)),
      parser_(Http1Parser::Reads::Requests, admission_.limits.max_head),
      pace_(admission_.limits.sender), timeout_(server.loop_, [this](short) { onTimeout(); }),
      continue_soon_(server.loop_, [this](short) {
        if (state_ == State::Finishing && connection_->unsent() == 0) {
          afterResponse();
        }
        parse();
      }) {
  connection_->setHandler(*this);
  timeout_.runAfter(admission_.limits.idle);
}

std::span<char> Http1ServerConnection::readWindow() {
  if (state_ != State::ReadingBody || body_left_ == 0 || parser_.unread() > 0) {
    return {};
  }
  // The next request's bytes must not land in a buffer that this handler may reuse or free.
  const std::span<char> window = handler_->bodyWindow();
  return window.first(std::min<uint64_t>(window.size(), body_left_));
}

void Http1ServerConnection::onData(std::string_view bytes) {
  const bool request_over =
      state_ == State::Responding || state_ == State::Finishing || state_ == State::Lingering;
  if (request_over && !keep_alive_) {
    return; // No other request will be served, so nothing need be kept.
  }
  parser_.feed(bytes);
  parse();
}

bool Http1ServerConnection::reading() const {
  return state_ == State::Idle || state_ == State::ReadingHead ||
         (state_ == State::ReadingBody && !paused_);
}

void Http1ServerConnection::parse() {
  if (state_ == State::Idle && parser_.unread() > 0) {
    state_ = State::ReadingHead;
    first_byte_ = net::now();
    // Blank lines leave the connection idle, and must not buy it more time.
    if (!std::exchange(head_is_due_, true)) {
      timeout_.runAfter(admission_.limits.sender);
    }
  }
  while (reading()) {
    switch (parser_.next()) {
    case Http1Parser::Step::NeedMore:
      if (state_ == State::ReadingBody) {
        inviteBody();
      } else if (state_ == State::ReadingHead && !parser_.inMessage()) {
        state_ = State::Idle; // Only blank lines.
      }
      return;
    case Http1Parser::Step::Head:
      beginRequest();
      break;
    case Http1Parser::Step::Body:
      deliverBody();
      break;
    case Http1Parser::Step::End:
      endRequest();
      break;
    case Http1Parser::Step::Error:
      rejectRequest(parser_.error());
      break;
    }
  }
  parser_.keepUnread();
  if (keep_alive_ && parser_.unread() > kMaxPipelinedBytes) {
    connection_->pauseReading(net::Connection::Hangup::AtOnce);
  }
}

void Http1ServerConnection::createHandler() {
  busy_ = true;
  server_.countBusy(true);
  handler_ = server_.factory_(*this, first_byte_);
}

void Http1ServerConnection::beginRequest() {
  RequestHead head = parser_.takeRequest();
  if (admission_.refusal) {
    admission_.refusal->headers = std::move(head.headers);
    rejectRequest(*admission_.refusal);
    return;
  }
  keep_alive_ = parser_.keepAlive() && !parser_.isHttp10();
  head_only_ = head.method == "HEAD";
  body_left_ = head.body_length.value_or(0);
  owes_continue_ = !parser_.isHttp10() && head.headers.lists("expect", "100-continue");
  const bool has_body = head.body_length != 0;
  createHandler();
  if (has_body) {
    state_ = State::ReadingBody;
    pace_.start(net::now());
    handler_->onHead(std::move(head));
    return;
  }
  // The request is whole already, so even an answer from `onHead` keeps the connection.
  parser_.next();
  state_ = State::Responding;
  timeout_.cancel();
  handler_->onHead(std::move(head));
  if (handler_) {
    handler_->onEnd();
  }
}

void Http1ServerConnection::inviteBody() {
  if (std::exchange(owes_continue_, false)) {
    connection_->write("HTTP/1.1 100 Continue\r\n\r\n");
  }
  timeout_.runAfter(pace_.left(net::now()));
}

void Http1ServerConnection::deliverBody() {
  const std::string_view bytes = parser_.body();
  body_left_ -= std::min<uint64_t>(bytes.size(), body_left_);
  pace_.count(bytes.size());
  handler_->onBody(bytes);
}

void Http1ServerConnection::endRequest() {
  state_ = State::Responding;
  timeout_.cancel();
  handler_->onEnd();
}

void Http1ServerConnection::onTimeout() {
  if (state_ == State::ReadingHead || state_ == State::ReadingBody) {
    rejectRequest(pace_.tooSlow());
  } else {
    interrupt(Interruption::ClientStalled);
  }
}

void Http1ServerConnection::rejectRequest(const ProtocolError& error) {
  keep_alive_ = false;
  if (!handler_) {
    head_only_ = false;
    createHandler();
  }
  state_ = State::Responding;
  handler_->onRejected(error);
}

void Http1ServerConnection::pauseReceiving() {
  if (state_ == State::ReadingBody) {
    paused_ = true;
    timeout_.cancel();
    connection_->pauseReading(net::Connection::Hangup::AtOnce);
  }
}

void Http1ServerConnection::resumeReceiving() {
  if (std::exchange(paused_, false)) {
    pace_.start(net::now());
    connection_->resumeReading();
    continue_soon_.runSoon();
  }
}

void Http1ServerConnection::sendHead(int status, const Headers& headers,
                                     std::optional<uint64_t> length) {
  const bool bodiless = status == 204 || status == 304;
  chunked_ = !length && !bodiless && !parser_.isHttp10();
  keep_alive_ = keep_alive_ && state_ == State::Responding && !server_.draining_;
  owes_continue_ = false;

  fmt::basic_memory_buffer<char, 1024> head;
  const auto append = [&head](auto... parts) { (head.append(std::string_view(parts)), ...); };
  append("HTTP/1.1 ", fmt::format_int(status).c_str(), " ", reasonPhrase(status), "\r\n",
         headers.lines());
  if (chunked_) {
    append("transfer-encoding: chunked\r\n");
  } else if (length && !bodiless) {
    append("content-length: ", fmt::format_int(*length).c_str(), "\r\n");
  }
  append(keep_alive_ ? "\r\n" : "connection: close\r\n\r\n");
  connection_->write({head.data(), head.size()});
}

void Http1ServerConnection::sendData(std::string_view bytes) {
  if (bytes.empty() || head_only_) {
    return;
  }
  if (!chunked_) {
    connection_->write(bytes);
    return;
  }
  std::array<char, 18> size_line{};
  char* end = std::to_chars(size_line.data(), size_line.data() + 16, bytes.size(), 16).ptr;
  *end++ = '\r';
  *end++ = '\n';
  connection_->write({size_line.data(), end});
  connection_->write(bytes);
  connection_->write("\r\n");
}

void Http1ServerConnection::sendEnd() {
  if (chunked_ && !head_only_) {
    connection_->write("0\r\n\r\n");
  }
  finishResponse();
}

void Http1ServerConnection::abort() {
  keep_alive_ = false;
  finishResponse();
}

bool Http1ServerConnection::congested() const {
  return connection_->unsent() > kCongestedBytes;
}

void Http1ServerConnection::finishResponse() {
  server_.loop_.dispose(std::move(handler_));
  state_ = State::Finishing;
  paused_ = false;
  if (!keep_alive_) {
    connection_->resumeReading();
  }
  timeout_.cancel();
  if (connection_->unsent() == 0) {
    continue_soon_.runSoon();
  }
}

void Http1ServerConnection::onDrained() {
  if (state_ == State::Finishing) {
    afterResponse();
    parse();
  } else if (handler_) {
    handler_->onWritable();
  }
}

void Http1ServerConnection::afterResponse() {
  connection_->resumeReading();
  if (keep_alive_) {
    state_ = State::Idle;
    head_is_due_ = false;
    timeout_.runAfter(admission_.limits.idle);
  } else {
    state_ = State::Lingering;
    connection_->shutdownWrites();
    timeout_.runAfter(admission_.limits.linger);
  }
  busy_ = false;
  server_.countBusy(false);
}

void Http1ServerConnection::onClosed(const std::string& /*failure*/) {
  interrupt(connection_->stalled() ? Interruption::ClientStalled : Interruption::ClientLeft);
}

void Http1ServerConnection::interrupt(Interruption cause) {
  if (state_ == State::Closed) {
    return;
  }
  keep_alive_ = false;
  if (handler_) {
    handler_->onInterrupted(cause);
  }
  connection_->flush();
  close();
}

void Http1ServerConnection::close() {
  state_ = State::Closed;
  connection_->close();
  timeout_.cancel();
  continue_soon_.cancel();
  if (handler_) {
    server_.loop_.dispose(std::move(handler_));
  }
  server_.connections_.dispose(*this);
  if (std::exchange(busy_, false)) {
    server_.countBusy(false);
  }
}

} // namespace warmgate::http
