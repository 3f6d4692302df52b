#include "gateway/call/withheld_stream.h"

#include <utility>

#include "gateway/net/clock.h"

namespace warmgate::gateway {
namespace {

constexpr size_t kMaxKeptBytes = 64 * kKiB;

} // namespace

void WithheldStream::sendHead(int status, const http::Headers& headers,
                              std::optional<uint64_t> length) {
  const bool is_short = status == 204 || status == 304 || (length && *length <= kMaxKeptBytes);
  const bool has_no_mark_of_end = !length && client_.endsByClosing() && !isEventStream(headers);
  if ((is_short || has_no_mark_of_end) && !is_open_) {
    head_ = Head{status, headers, length};
    keeping_ = true;
    return;
  }
  body_left_ = is_open_ ? std::nullopt : length;
  seen_ = Seen::AllBeforeTheEnd;
  last_sent_at_ = net::now();
  client_.sendHead(status, headers, length);
}

void WithheldStream::sendData(std::string_view bytes) {
  if (keeping_) {
    kept_ += bytes;
    // Neither an event nor a body is of use without its end, so the start of a long one can go.
    if (kept_.size() > 2 * kMaxKeptBytes) {
      releaseHead();
      client_.sendData(std::string_view(kept_).substr(0, kept_.size() - kMaxKeptBytes));
      kept_.erase(0, kept_.size() - kMaxKeptBytes);
      seen_ = Seen::PartOfTheEnd;
    }
    return;
  }
  if (body_left_ && bytes.size() >= *body_left_) {
    keeping_ = true;
    kept_ = bytes.substr(*body_left_ - 1);
    bytes = bytes.substr(0, *body_left_ - 1);
  } else if (body_left_) {
    *body_left_ -= bytes.size();
  }
  last_sent_at_ = bytes.empty() ? last_sent_at_ : net::now();
  client_.sendData(bytes);
}

void WithheldStream::finish(Finish how) {
  if (is_open_) {
    (client_.*how)();
  } else {
    finish_ = how;
  }
}

void WithheldStream::releaseHead() {
  if (const auto head = std::exchange(head_, std::nullopt)) {
    client_.sendHead(head->status, head->headers, head->length);
  }
}

void WithheldStream::resume() {
  if (!is_at_end_ && !head_ && !body_left_) {
    keeping_ = false;
    client_.sendData(std::exchange(kept_, {}));
  }
}

void WithheldStream::release() {
  releaseHead();
  client_.sendData(kept_);
  const Finish how = finish_;
  discard();
  if (how != nullptr) {
    finish(how);
  }
}

WithheldStream::Seen WithheldStream::discard() {
  head_.reset();
  kept_.clear();
  body_left_.reset();
  finish_ = nullptr;
  keeping_ = false;
  is_open_ = true;
  return seen_;
}

} // namespace warmgate::gateway
