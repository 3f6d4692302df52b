#include "gateway/http/client/http2_client_connection.h"

#include <array>
#include <charconv>

#include <fmt/format.h>

#include "gateway/http/client/pool.h"

namespace warmgate::http {
namespace {

// GOAWAY makes a server's close safe, so this need not beat its idle timer.
constexpr Duration kHttp2IdleLifetime = std::chrono::seconds(60);
// All that a paused stream can still deliver.
constexpr uint32_t kStreamWindowBytes = 256 * kKiB;
constexpr size_t kMaxStreams = 1024;

constexpr std::array<nghttp2_settings_entry, 3> kSettings{{
    {NGHTTP2_SETTINGS_ENABLE_PUSH, 0},
    {NGHTTP2_SETTINGS_INITIAL_WINDOW_SIZE, kStreamWindowBytes},
    {NGHTTP2_SETTINGS_MAX_HEADER_LIST_SIZE, kUsualHeadBytes},
}};

} // namespace

Http2ClientConnection::Http2ClientConnection(Pool& pool, Dialer::Dialed dialed)
    : ClientConnection(dialed.address),
      Http2Session(pool.loop_, std::move(dialed.connection), Role::Client, kSettings), pool_(pool),
      idle_timeout_(pool.loop_, [this](short) { retire(); }),
      ping_timeout_(pool.loop_, [this](short) { onClosed("it does not answer in HTTP/2"); }) {
  ping_timeout_.runAfter(pool.origin_.timeouts.connect);
}

bool Http2ClientConnection::hasRoom() const {
  const size_t allowed =
      is_new_
          ? 1
          : nghttp2_session_get_remote_settings(session(), NGHTTP2_SETTINGS_MAX_CONCURRENT_STREAMS);
  return !retired_ && !in_doubt_ && streams_.size() < std::min(allowed, kMaxStreams) &&
         nghttp2_session_check_request_allowed(session()) != 0;
}

void Http2ClientConnection::carry(Exchange& exchange) {
  const Request& request = exchange.request_;
  const fmt::format_int length(request.body.size());
  const bool has_body = request.method != "GET" || request.body.size() > 0;
  std::vector<nghttp2_nv> fields{field(":method", request.method), field(":scheme", "https"),
                                 field(":authority", pool_.origin_.authority),
                                 field(":path", request.target)};
  addFields(fields, request.headers);
  if (has_body) {
    fields.push_back(field("content-length", length.c_str()));
  }
  const int32_t id = nghttp2_submit_request(session(), nullptr, fields.data(), fields.size(),
                                            has_body ? bodyProvider() : nullptr, nullptr);
  if (id < 0) {
    throw std::bad_alloc(); // `hasRoom` has ruled out every other cause.
  }
  Stream& stream = streams_.try_emplace(id, *this, id).first->second;
  stream.exchange = &exchange;
  for (const std::string_view slice : request.body.slices) {
    stream.body.borrow(slice, request.body.owner);
  }
  exchange.board(stream, reused_);
  idle_ = false;
  idle_timeout_.cancel();
  flushSoon();
}

void Http2ClientConnection::retire() {
  retired_ = true;
  flushSoon();
}

void Http2ClientConnection::checkAlive() {
  if (!std::exchange(in_doubt_, true)) {
    nghttp2_submit_ping(session(), NGHTTP2_FLAG_NONE, nullptr);
    ping_timeout_.runAfter(pool_.origin_.timeouts.connect);
    flushSoon();
  }
}

Http2ClientConnection::Stream* Http2ClientConnection::find(int32_t id) {
  const auto found = streams_.find(id);
  return found != streams_.end() && found->second.exchange != nullptr ? &found->second : nullptr;
}

ssize_t Http2ClientConnection::readBody(int32_t id, std::span<char> buffer, bool& last) {
  Stream* stream = find(id);
  if (stream == nullptr) {
    return NGHTTP2_ERR_DEFERRED; // Its reset is on the way.
  }
  const size_t count = stream->body.takeInto(buffer).size();
  last = stream->body.empty();
  return static_cast<ssize_t>(count);
}

void Http2ClientConnection::onHeader(int32_t id, std::string_view name, std::string_view value) {
  Stream* stream = find(id);
  if (stream == nullptr || stream->has_head) {
    return; // A trailer must not pass for a header.
  }
  ResponseHead& head = stream->head;
  if (name == ":status") {
    std::from_chars(value.begin(), value.end(), head.status);
  } else if (head.headers.lines().size() + name.size() + value.size() > kUsualHeadBytes) {
    Exchange* exchange = stream->exchange;
    reset(*stream);
    exchange->onConnectionLost("it sent headers beyond " + describeSize(kUsualHeadBytes), false);
  } else {
    if (name == "content-length") {
      std::from_chars(value.begin(), value.end(), head.body_length.emplace());
    }
    head.headers.add(name, value);
  }
}

void Http2ClientConnection::onFrame(const nghttp2_frame& frame) {
  if (is_new_ || in_doubt_) {
    is_new_ = in_doubt_ = false;
    ping_timeout_.cancel();
    pool_.serve_soon_.runSoon();
  }
  const int32_t id = frame.hd.stream_id;
  if (Stream* stream = find(id); stream != nullptr && frame.hd.type == NGHTTP2_HEADERS) {
    endHead(*stream);
  }
  if (Stream* stream = find(id); stream != nullptr && endsStream(frame)) {
    Exchange* exchange = std::exchange(stream->exchange, nullptr);
    if (nghttp2_session_get_stream_local_close(session(), id) == 0) {
      reset(*stream); // It has answered before the upload ended.
    }
    exchange->deliverEnd();
  }
}

void Http2ClientConnection::endHead(Stream& stream) {
  if (stream.has_head) {
    return;
  }
  ResponseHead head = std::exchange(stream.head, {});
  if (head.status >= 200) {
    stream.has_head = true;
    reused_ = true;
    stream.exchange->deliverHead(std::move(head));
  }
}

void Http2ClientConnection::onStreamData(int32_t id, std::string_view bytes) {
  if (Stream* stream = find(id)) {
    stream->unacknowledged += bytes.size();
    stream->exchange->deliverBody(bytes);
    stream->onPauseChanged(stream->paused);
  }
}

void Http2ClientConnection::Stream::onPauseChanged(bool is_paused) {
  paused = is_paused;
  if (!paused && unacknowledged > 0) {
    nghttp2_session_consume_stream(owner.session(), id, std::exchange(unacknowledged, 0));
    owner.flushSoon();
  }
}

void Http2ClientConnection::Stream::cancel(Exchange& /*cancelled*/) {
  owner.reset(*this);
}

void Http2ClientConnection::reset(Stream& stream) {
  stream.exchange = nullptr;
  stream.body.clear();
  nghttp2_submit_rst_stream(session(), NGHTTP2_FLAG_NONE, stream.id, NGHTTP2_CANCEL);
  flushSoon();
}

void Http2ClientConnection::onStreamClosed(int32_t id, uint32_t error) {
  const auto closed = streams_.extract(id);
  Exchange* exchange = closed ? closed.mapped().exchange : nullptr;
  if (exchange == nullptr) {
    return;
  }
  // This is also how nghttp2 reports the streams that a GOAWAY leaves unprocessed.
  if (error == NGHTTP2_REFUSED_STREAM) {
    exchange->onRefusedUnread();
  } else {
    exchange->onConnectionLost(
        fmt::format("the stream was reset ({})", nghttp2_http2_strerror(error)), false);
  }
}

void Http2ClientConnection::onFlushed() {
  if (finished()) {
    onClosed("");
    return;
  }
  if (!streams_.empty()) {
    return;
  }
  if (retired_) {
    disconnectPolitely();
  } else if (!std::exchange(idle_, true)) {
    idle_timeout_.runAfter(kHttp2IdleLifetime);
  }
}

void Http2ClientConnection::disconnectPolitely() {
  if (!std::exchange(said_goodbye_, true)) {
    nghttp2_session_terminate_session(session(), NGHTTP2_NO_ERROR);
    ping_timeout_.runAfter(pool_.origin_.timeouts.connect);
    flushSoon();
  }
}

void Http2ClientConnection::onClosed(const std::string& failure) {
  disconnect();
  idle_timeout_.cancel();
  ping_timeout_.cancel();
  pool_.remove(*this);
  bool reported = false;
  for (auto& [id, stream] : streams_) {
    if (Exchange* exchange = std::exchange(stream.exchange, nullptr)) {
      exchange->lost_with_another_ = std::exchange(reported, true);
      exchange->onConnectionLost(describeLoss(failure), true);
    }
  }
}

} // namespace warmgate::http
