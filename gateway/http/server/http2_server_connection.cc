#include "gateway/http/server/http2_server_connection.h"

#include <array>

#include <fmt/core.h>

#include "gateway/http/server/http2_server_stream.h"

namespace warmgate::http {
namespace {

constexpr Duration kNotice = std::chrono::seconds(1);
constexpr Duration kDeliveryCheckInterval = std::chrono::milliseconds(50);

std::array<nghttp2_settings_entry, 2> settingsFor(const ServerLimits& limits) {
  return {{{NGHTTP2_SETTINGS_MAX_CONCURRENT_STREAMS, static_cast<uint32_t>(limits.max_streams)},
           {NGHTTP2_SETTINGS_MAX_HEADER_LIST_SIZE, static_cast<uint32_t>(limits.max_head)}}};
}

} // namespace

Http2ServerConnection::Http2ServerConnection(Server& server,
                                             std::unique_ptr<net::Connection> connection,
                                             Admission admission)
    : Http2Session(server.loop_, std::move(connection), Role::Server,
                   settingsFor(admission.limits)),
      server_(server), admission_(std::move(admission)),
      timeout_(server.loop_, [this](short) { onTimeout(); }),
      delivery_check_(server.loop_, [this](short) { checkDelivery(); }),
      notice_ends_(server.loop_, [this](short) { goAway(); }) {}

Http2ServerConnection::~Http2ServerConnection() = default;

Http2ServerStream* Http2ServerConnection::find(int32_t id) {
  const auto found = streams_.find(id);
  return found != streams_.end() ? found->second.get() : nullptr;
}

void Http2ServerConnection::onHeadersBegin(int32_t id) {
  if (!streams_.contains(id)) {
    streams_[id] = std::make_unique<Http2ServerStream>(*this, id);
    idle_ = false;
    timeout_.cancel();
    setBusy(true);
  }
}

void Http2ServerConnection::onHeader(int32_t id, std::string_view name, std::string_view value) {
  if (Http2ServerStream* stream = find(id)) {
    stream->onHeader(name, value);
  }
}

void Http2ServerConnection::onFrame(const nghttp2_frame& frame) {
  Http2ServerStream* stream = find(frame.hd.stream_id);
  if (stream == nullptr) {
    return;
  }
  if (frame.hd.type == NGHTTP2_HEADERS && frame.headers.cat == NGHTTP2_HCAT_REQUEST) {
    stream->onHeadEnd(endsStream(frame));
    if (admission_.refusal) {
      goAway();
    } else if (server_.draining_) {
      drain();
    }
  }
  if (endsStream(frame)) {
    stream->onRequestEnd();
  }
}

void Http2ServerConnection::onFrameSent(const nghttp2_frame& frame) {
  const int32_t id = frame.hd.stream_id;
  // nghttp2 silently resets some bad requests, such as one whose body does not match its length.
  if (frame.hd.type == NGHTTP2_RST_STREAM &&
      frame.rst_stream.error_code == NGHTTP2_PROTOCOL_ERROR) {
    onInvalidFrame(id, "it breaks the rules for a request");
  }
  // A response that ends before its request tells the client to stop uploading.
  if (endsStream(frame) && nghttp2_session_get_stream_remote_close(session(), id) == 0) {
    nghttp2_submit_rst_stream(session(), NGHTTP2_FLAG_NONE, id, NGHTTP2_NO_ERROR);
  }
}

void Http2ServerConnection::onInvalidFrame(int32_t id, std::string_view cause) {
  if (Http2ServerStream* stream = find(id)) {
    stream->reject({400, fmt::format("malformed HTTP/2: {}", cause)});
  }
}

void Http2ServerConnection::onStreamData(int32_t id, std::string_view bytes) {
  if (Http2ServerStream* stream = find(id)) {
    stream->onBody(bytes);
  }
}

void Http2ServerConnection::onStreamClosed(int32_t id, uint32_t /*error*/) {
  if (auto closed = streams_.extract(id)) {
    closed.mapped()->close(Interruption::ClientLeft);
    server_.loop_.dispose(std::move(closed.mapped()));
  }
}

ssize_t Http2ServerConnection::readBody(int32_t id, std::span<char> buffer, bool& last) {
  Http2ServerStream* stream = find(id);
  return stream != nullptr ? stream->readResponse(buffer, last) : ssize_t{NGHTTP2_ERR_DEFERRED};
}

void Http2ServerConnection::onFlushed() {
  for (const int32_t id : std::exchange(to_wake_, {})) {
    if (Http2ServerStream* stream = find(id)) {
      stream->wake();
    }
  }
  if (finished() && !streams_.empty()) {
    interrupt(Interruption::ClientLeft); // It has broken the protocol.
    return;
  }
  if (finished() && !std::exchange(lingering_, true)) {
    // Closing on unread input could destroy the last response.
    connection().shutdownWrites();
    checkDelivery();
  } else if (streams_.empty() && !lingering_ && !std::exchange(idle_, true)) {
    timeout_.runAfter(admission_.limits.idle);
  }
  setBusy(!streams_.empty() || connection().unsent() > 0 || (lingering_ && undelivered_ > 0));
}

// A client answers what it reads with window updates. Once we have closed, the first of them
// would draw a reset, and with it the loss of all that the system has yet to deliver.
void Http2ServerConnection::checkDelivery() {
  const size_t undelivered = connection().unacknowledged();
  if (undelivered < std::exchange(undelivered_, undelivered)) {
    timeout_.runAfter(admission_.limits.linger);
  }
  if (undelivered > 0) {
    delivery_check_.runAfter(kDeliveryCheckInterval);
  } else {
    setBusy(false);
  }
}

// The first GOAWAY refuses no stream, so those that cross it are served.
void Http2ServerConnection::drain() {
  if (!going_away_ && !std::exchange(has_given_notice_, true)) {
    nghttp2_submit_shutdown_notice(session());
    flushSoon();
    notice_ends_.runAfter(kNotice);
  }
}

void Http2ServerConnection::goAway() {
  if (!std::exchange(going_away_, true)) {
    nghttp2_submit_goaway(session(), NGHTTP2_FLAG_NONE,
                          nghttp2_session_get_last_proc_stream_id(session()), NGHTTP2_NO_ERROR,
                          nullptr, 0);
    setBusy(true);
    flushSoon();
  }
}

void Http2ServerConnection::onTimeout() {
  if (going_away_ || lingering_) {
    interrupt(Interruption::ClientStalled);
  } else {
    timeout_.runAfter(admission_.limits.linger);
    goAway();
  }
}

void Http2ServerConnection::onClosed(const std::string& /*failure*/) {
  interrupt(connection().stalled() ? Interruption::ClientStalled : Interruption::ClientLeft);
}

void Http2ServerConnection::interrupt(Interruption cause) {
  if (disconnected()) {
    return;
  }
  for (auto& [id, stream] : streams_) {
    stream->interruptHandler(cause);
  }
  if (cause == Interruption::ServerStopping) {
    goAway();
    flush();
    connection().flush();
  }
  disconnect();
  for (auto& [id, stream] : streams_) {
    stream->close(cause);
  }
  timeout_.cancel();
  delivery_check_.cancel();
  notice_ends_.cancel();
  server_.connections_.dispose(*this);
  setBusy(false);
}

void Http2ServerConnection::setBusy(bool busy) {
  if (std::exchange(busy_, busy) != busy) {
    server_.countBusy(busy);
  }
}

} // namespace warmgate::http
