#include "gateway/http/http2_session.h"

#include <new>

#include <fmt/core.h>

namespace warmgate::http {
namespace {

// Streams have windows of their own, so this one need not hold anybody back.
constexpr int32_t kConnectionWindowBytes = 1 << 30;
constexpr size_t kMaxUnsentBytes = 128 * kKiB;
// A peer that does not read can still make us queue frames, by what it sends.
constexpr size_t kMaxQueuedFrames = 200'000;

std::string_view text(const uint8_t* bytes, size_t length) {
  return {reinterpret_cast<const char*>(bytes), length};
}

} // namespace

Http2Session::Http2Session(net::EventLoop& loop, std::unique_ptr<net::Connection> connection,
                           Role role, std::span<const nghttp2_settings_entry> settings)
    : connection_(std::move(connection)), flush_soon_(loop, [this](short) { flush(); }) {
  connection_->setHandler(*this);
  nghttp2_option* options = nullptr;
  if (nghttp2_option_new(&options) != 0) {
    throw std::bad_alloc();
  }
  nghttp2_option_set_no_auto_window_update(options, 1);
  nghttp2_option_set_no_closed_streams(options, 1);
  nghttp2_option_set_max_send_header_block_length(options, 2 * kMiB);
  const auto create =
      role == Role::Server ? nghttp2_session_server_new2 : nghttp2_session_client_new2;
  const int status = create(&session_, callbacks(), this, options);
  nghttp2_option_del(options);
  if (status != 0) {
    throw std::bad_alloc();
  }
  nghttp2_submit_settings(session_, NGHTTP2_FLAG_NONE, settings.data(), settings.size());
  nghttp2_session_set_local_window_size(session_, NGHTTP2_FLAG_NONE, 0, kConnectionWindowBytes);
  flushSoon();
}

Http2Session::~Http2Session() {
  nghttp2_session_del(session_);
}

const nghttp2_session_callbacks* Http2Session::callbacks() {
  // Once a callback has disconnected, the rest of the same read is dropped.
  static constexpr auto kTell = [](void* self, auto event) {
    auto& session = *static_cast<Http2Session*>(self);
    if (!session.disconnected_) {
      event(session);
    }
    return 0;
  };
  static const nghttp2_session_callbacks* const made = [] {
    nghttp2_session_callbacks* table = nullptr;
    if (nghttp2_session_callbacks_new(&table) != 0) {
      throw std::bad_alloc();
    }
    nghttp2_session_callbacks_set_on_begin_headers_callback(
        table, [](nghttp2_session*, const nghttp2_frame* frame, void* self) {
          return kTell(self, [&](Http2Session& to) { to.onHeadersBegin(frame->hd.stream_id); });
        });
    nghttp2_session_callbacks_set_on_header_callback(
        table,
        [](nghttp2_session*, const nghttp2_frame* frame, const uint8_t* name, size_t name_length,
           const uint8_t* value, size_t value_length, uint8_t, void* self) {
          return kTell(self, [&](Http2Session& to) {
            to.onHeader(frame->hd.stream_id, text(name, name_length), text(value, value_length));
          });
        });
    nghttp2_session_callbacks_set_on_frame_recv_callback(
        table, [](nghttp2_session*, const nghttp2_frame* frame, void* self) {
          return kTell(self, [&](Http2Session& to) { to.onFrame(*frame); });
        });
    nghttp2_session_callbacks_set_on_frame_send_callback(
        table, [](nghttp2_session*, const nghttp2_frame* frame, void* self) {
          return kTell(self, [&](Http2Session& to) { to.onFrameSent(*frame); });
        });
    nghttp2_session_callbacks_set_on_invalid_frame_recv_callback(
        table, [](nghttp2_session*, const nghttp2_frame* frame, int error, void* self) {
          return kTell(self, [&](Http2Session& to) {
            to.onInvalidFrame(frame->hd.stream_id, nghttp2_strerror(error));
          });
        });
    nghttp2_session_callbacks_set_on_data_chunk_recv_callback(table, [](nghttp2_session* session,
                                                                        uint8_t, int32_t stream,
                                                                        const uint8_t* bytes,
                                                                        size_t length, void* self) {
      nghttp2_session_consume_connection(session, length);
      return kTell(self, [&](Http2Session& to) { to.onStreamData(stream, text(bytes, length)); });
    });
    nghttp2_session_callbacks_set_on_stream_close_callback(
        table, [](nghttp2_session*, int32_t stream, uint32_t error, void* self) {
          return kTell(self, [&](Http2Session& to) { to.onStreamClosed(stream, error); });
        });
    return table;
  }();
  return made;
}

const nghttp2_data_provider* Http2Session::bodyProvider() const {
  static constexpr nghttp2_data_provider kProvider{
      .read_callback = [](nghttp2_session*, int32_t stream, uint8_t* buffer, size_t length,
                          uint32_t* flags, nghttp2_data_source*, void* self) {
        bool last = false;
        const ssize_t count = static_cast<Http2Session*>(self)->readBody(
            stream, {reinterpret_cast<char*>(buffer), length}, last);
        *flags |= last ? NGHTTP2_DATA_FLAG_EOF : NGHTTP2_DATA_FLAG_NONE;
        return count;
      }};
  return &kProvider;
}

void Http2Session::onData(std::string_view bytes) {
  const ssize_t outcome = nghttp2_session_mem_recv(
      session_, reinterpret_cast<const uint8_t*>(bytes.data()), bytes.size());
  if (disconnected_) {
    return;
  }
  if (outcome < 0) {
    onClosed(fmt::format("HTTP/2: {}", nghttp2_strerror(static_cast<int>(outcome))));
  } else if (nghttp2_session_get_outbound_queue_size(session_) > kMaxQueuedFrames) {
    onClosed("HTTP/2: it asks for answers that it does not read");
  } else {
    flushSoon();
  }
}

void Http2Session::flushSoon() {
  if (!disconnected_) {
    flush_soon_.runSoon();
  }
}

void Http2Session::flush() {
  while (!disconnected_ && connection_->unsent() < kMaxUnsentBytes) {
    const uint8_t* bytes = nullptr;
    const ssize_t length = nghttp2_session_mem_send(session_, &bytes);
    if (length < 0) {
      onClosed(fmt::format("HTTP/2: {}", nghttp2_strerror(static_cast<int>(length))));
    }
    if (length <= 0) {
      break;
    }
    connection_->write(text(bytes, length));
  }
  if (!disconnected_) {
    onFlushed();
  }
}

bool Http2Session::finished() const {
  return nghttp2_session_want_read(session_) == 0 && nghttp2_session_want_write(session_) == 0 &&
         connection_->unsent() == 0;
}

void Http2Session::disconnect() {
  disconnected_ = true;
  flush_soon_.cancel();
  connection_->close();
}

nghttp2_nv Http2Session::field(std::string_view name, std::string_view value) {
  const auto bytes = [](std::string_view part) {
    return reinterpret_cast<uint8_t*>(const_cast<char*>(part.data()));
  };
  return {bytes(name), bytes(value), name.size(), value.size(), NGHTTP2_NV_FLAG_NONE};
}

void Http2Session::addFields(std::vector<nghttp2_nv>& fields, const Headers& headers) {
  for (size_t i = 0; i < headers.size(); ++i) {
    fields.push_back(field(headers[i].name, headers[i].value));
  }
}

bool Http2Session::endsStream(const nghttp2_frame& frame) {
  return (frame.hd.type == NGHTTP2_HEADERS || frame.hd.type == NGHTTP2_DATA) &&
         (frame.hd.flags & NGHTTP2_FLAG_END_STREAM) != 0;
}

} // namespace warmgate::http
