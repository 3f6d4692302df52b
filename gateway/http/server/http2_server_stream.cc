#include "gateway/http/server/http2_server_stream.h"

#include <charconv>

#include <fmt/format.h>

#include "gateway/net/clock.h"

namespace warmgate::http {
namespace {

constexpr size_t kCongestedStreamBytes = 256 * kKiB;
// A stream starts with the protocol's 64 KiB, and gets this once its body is wanted.
constexpr int32_t kUploadWindowBytes = 256 * kKiB;
constexpr size_t kSmallBodyBytes = 32 * kKiB;

} // namespace

Http2ServerStream::Http2ServerStream(Http2ServerConnection& connection, int32_t id)
    : connection_(connection), limits_(connection.admission_.limits), id_(id),
      first_byte_(net::now()), timeout_(connection.server_.loop_, [this](short) { onTimeout(); }),
      pace_(limits_.sender) {
  timeout_.runAfter(limits_.sender);
}

void Http2ServerStream::onHeader(std::string_view name, std::string_view value) {
  if (state_ != State::ReadingHead) {
    return; // A trailer must not pass for a header.
  }
  head_bytes_ += name.size() + value.size();
  if (head_bytes_ > limits_.max_head || ++head_fields_ > kMaxHeaderFields) {
    return;
  }
  if (name == ":method") {
    head_.method = value;
  } else if (name == ":path") {
    head_.target = value;
  } else if (name == ":authority") {
    head_.headers.add("host", value);
  } else if (name == "cookie") {
    cookies_.append(cookies_.empty() ? "" : "; ").append(value); // HTTP/1.1 allows only one.
  } else if (!name.starts_with(':')) {
    if (name == "content-length") {
      std::from_chars(value.begin(), value.end(), head_.body_length.emplace());
    }
    head_.headers.add(name, value);
  }
}

void Http2ServerStream::onHeadEnd(bool has_no_body) {
  if (state_ != State::ReadingHead) {
    return;
  }
  head_only_ = head_.method == "HEAD";
  if (connection_.admission_.refusal) {
    reject(*connection_.admission_.refusal);
    return;
  }
  if (head_bytes_ > limits_.max_head || head_fields_ > kMaxHeaderFields) {
    reject(ProtocolError::headTooLarge(limits_.max_head));
    return;
  }
  if (!cookies_.empty()) {
    head_.headers.add("cookie", cookies_);
  }
  if (has_no_body) {
    head_.body_length = 0;
  }
  owes_continue_ = !has_no_body && head_.headers.lists("expect", "100-continue");
  state_ = State::ReadingBody;
  createHandler();
  handler_->onHead(std::move(head_));
  if (state_ == State::ReadingBody && !paused_ && !has_no_body) {
    inviteBody();
  }
}

void Http2ServerStream::createHandler() {
  handler_ = connection_.server_.factory_(*this, first_byte_);
}

void Http2ServerStream::inviteBody() {
  if (std::exchange(owes_continue_, false)) {
    const nghttp2_nv status = Http2ServerConnection::field(":status", "100");
    nghttp2_submit_headers(session(), NGHTTP2_FLAG_NONE, id_, nullptr, &status, 1, nullptr);
  }
  if (!std::exchange(invited_, true) && head_.body_length.value_or(SIZE_MAX) > kSmallBodyBytes) {
    nghttp2_session_set_local_window_size(session(), NGHTTP2_FLAG_NONE, id_, kUploadWindowBytes);
  }
  pace_.start(net::now());
  timeout_.runAfter(limits_.sender);
  connection_.flushSoon();
}

void Http2ServerStream::onBody(std::string_view bytes) {
  if (state_ != State::ReadingBody) {
    return;
  }
  if (paused_ || !undelivered_.empty()) {
    undelivered_.append(bytes);
  } else {
    deliverBody(bytes);
  }
}

void Http2ServerStream::deliverBody(std::string_view bytes) {
  nghttp2_session_consume_stream(session(), id_, bytes.size());
  pace_.count(bytes.size());
  timeout_.runAfter(pace_.left(net::now()));
  handler_->onBody(bytes);
}

void Http2ServerStream::onRequestEnd() {
  request_ended_ = true;
  if (state_ == State::ReadingBody && !paused_ && undelivered_.empty()) {
    state_ = State::Responding;
    timeout_.cancel();
    handler_->onEnd();
  }
}

void Http2ServerStream::reject(ProtocolError error) {
  if (state_ != State::ReadingHead && state_ != State::ReadingBody) {
    return;
  }
  if (!handler_) {
    error.headers = std::move(head_.headers);
    createHandler();
  }
  state_ = State::Responding;
  timeout_.cancel();
  handler_->onRejected(error);
}

void Http2ServerStream::pauseReceiving() {
  if (state_ == State::ReadingBody) {
    paused_ = true;
    timeout_.cancel();
  }
}

void Http2ServerStream::resumeReceiving() {
  if (std::exchange(paused_, false)) {
    inviteBody();
    wakeAfterFlush();
  }
}

void Http2ServerStream::wakeAfterFlush() {
  connection_.to_wake_.push_back(id_);
  connection_.flushSoon();
}

void Http2ServerStream::wake() {
  if (state_ == State::ReadingBody && !paused_) {
    if (!undelivered_.empty()) {
      deliverBody(std::exchange(undelivered_, {}));
      connection_.flushSoon();
    }
    if (request_ended_) {
      onRequestEnd();
    }
  } else if (handler_) {
    handler_->onWritable();
  }
}

void Http2ServerStream::sendHead(int status, const Headers& headers,
                                 std::optional<uint64_t> length) {
  if (state_ == State::Closed) {
    return;
  }
  head_only_ = head_only_ || status == 204 || status == 304;
  owes_continue_ = false;
  const fmt::format_int status_text(status);
  const fmt::format_int length_text(length.value_or(0));
  std::vector<nghttp2_nv> fields{Http2ServerConnection::field(":status", status_text.c_str())};
  Http2ServerConnection::addFields(fields, headers);
  if (length && status != 204) {
    fields.push_back(Http2ServerConnection::field("content-length", length_text.c_str()));
  }
  nghttp2_submit_response(session(), id_, fields.data(), fields.size(), connection_.bodyProvider());
  connection_.flushSoon();
}

void Http2ServerStream::sendData(std::string_view bytes) {
  if (bytes.empty() || head_only_ || state_ == State::Closed) {
    return;
  }
  if (response_.empty()) {
    timeout_.runAfter(limits_.reader);
    nghttp2_session_resume_data(session(), id_);
    connection_.flushSoon();
  }
  response_.copy(bytes);
  was_congested_ = was_congested_ || congested();
}

void Http2ServerStream::sendEnd() {
  finishResponse();
}

// What was sent before still reaches the client, and the reset then says that it is not whole.
void Http2ServerStream::abort() {
  aborted_ = true;
  finishResponse();
}

void Http2ServerStream::finishResponse() {
  connection_.server_.loop_.dispose(std::move(handler_));
  undelivered_ = {};
  if (state_ != State::Closed) {
    state_ = State::Finishing;
    timeout_.runAfter(limits_.reader);
    nghttp2_session_resume_data(session(), id_);
    connection_.flushSoon();
  }
}

bool Http2ServerStream::congested() const {
  return response_.size() > kCongestedStreamBytes;
}

ssize_t Http2ServerStream::readResponse(std::span<char> buffer, bool& last) {
  const size_t count = response_.takeInto(buffer).size();
  const bool over = state_ == State::Finishing && response_.empty();
  if (!response_.empty() || over) {
    timeout_.runAfter(limits_.reader);
  } else if (state_ == State::Responding) {
    timeout_.cancel();
  }
  if (response_.size() < kCongestedStreamBytes / 2 && std::exchange(was_congested_, false)) {
    wakeAfterFlush();
  }
  if (over && aborted_ && count == 0) {
    return NGHTTP2_ERR_TEMPORAL_CALLBACK_FAILURE; // It resets the stream.
  }
  last = over && !aborted_;
  return count > 0 || last ? static_cast<ssize_t>(count) : ssize_t{NGHTTP2_ERR_DEFERRED};
}

void Http2ServerStream::onTimeout() {
  if (state_ == State::ReadingBody) {
    reject(pace_.tooSlow());
  } else if (state_ == State::ReadingHead) {
    // No other frame can come until this header block has ended.
    connection_.interrupt(Interruption::ClientStalled);
  } else {
    close(Interruption::ClientStalled);
    nghttp2_submit_rst_stream(session(), NGHTTP2_FLAG_NONE, id_, NGHTTP2_CANCEL);
    connection_.flushSoon();
  }
}

void Http2ServerStream::interruptHandler(Interruption cause) {
  if (handler_) {
    handler_->onInterrupted(cause);
  }
  if (handler_) {
    connection_.server_.loop_.dispose(std::move(handler_));
  }
}

void Http2ServerStream::close(Interruption cause) {
  state_ = State::Closed;
  timeout_.cancel();
  response_.clear();
  interruptHandler(cause);
}

} // namespace warmgate::http
