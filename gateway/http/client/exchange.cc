#include "gateway/http/client/exchange.h"

#include <fmt/core.h>

#include "gateway/http/client/pool.h"
#include "gateway/net/clock.h"

namespace warmgate::http {
namespace {

// A close that crossed our request arrives within a round trip. A later one may follow real work,
// which must not be billed twice.
constexpr Duration kStaleWindow = std::chrono::seconds(1);
constexpr int kMaxResendsOfUnread = 3;

} // namespace

Body Body::of(std::string text) {
  auto owned = std::make_shared<const std::string>(std::move(text));
  const std::string_view whole = *owned;
  return {{whole}, std::move(owned)};
}

size_t Body::size() const {
  size_t total = 0;
  for (const std::string_view slice : slices) {
    total += slice.size();
  }
  return total;
}

Exchange::Exchange(Pool& pool, Request request, ResponseHandler& handler)
    : pool_(pool.poolFor(request)), request_(std::move(request)), handler_(handler),
      timeout_(pool.loop_, [this](short) { onTimeout(); }) {
  if (!request_.make_body) {
    pool_.dispatch(*this);
    return;
  }
  making_.emplace(pool_.loop_, *request_.helper)
      .run(true, std::exchange(request_.make_body, {}), [this](Body body) {
        request_.body = std::move(body);
        pool_.dispatch(*this);
      });
}

Exchange::~Exchange() {
  if (carrier_ != nullptr) {
    carrier_->cancel(*this);
  }
}

void Exchange::board(Carrier& carrier, bool reused_connection) {
  carrier_ = &carrier;
  boarded_ = true;
  reused_at_ = reused_connection ? std::optional(net::now()) : std::nullopt;
  if (paused_) {
    carrier.onPauseChanged(true);
  }
  restartTimeout();
}

void Exchange::deliverHead(ResponseHead head) {
  has_head_ = true;
  request_ = {}; // Frees the body.
  handler_.onResponseHead(std::move(head));
}

void Exchange::deliverBody(std::string_view bytes) {
  heard_at_ = net::now(); // The timer learns of this when it is due.
  // Some engines send their headers before the prefill, so only the body ends `first_byte`.
  if (!awaits_output_) {
    onOutput();
  }
  handler_.onResponseBody(bytes);
}

void Exchange::onOutput() {
  output_at_ = heard_at_;
  if (!std::exchange(has_output_, true) && carrier_ != nullptr) {
    restartTimeout();
  }
}

void Exchange::deliverEnd() {
  carrier_ = nullptr;
  timeout_.cancel();
  handler_.onResponseEnd();
}

void Exchange::deliverFailure(Failure failure) {
  carrier_ = nullptr;
  timeout_.cancel();
  failure.sent = boarded_ || resends_ > 0;
  failure.repeated = lost_with_another_;
  handler_.onFailure(failure);
}

void Exchange::onConnectionLost(std::string_view how, bool unanswered) {
  if (has_head_) {
    deliverFailure({Failure::Kind::Truncated, fmt::format("{} in mid-response", how)});
  } else if (unanswered && resends_ == 0 && reused_at_ && net::now() - *reused_at_ < kStaleWindow) {
    pool_.closeIdle(); // The other connections have been idle for even longer.
    sendAgain();
  } else {
    deliverFailure({Failure::Kind::Unreachable, fmt::format("{} before a response", how)});
  }
}

void Exchange::onRefusedUnread() {
  if (!has_head_ && resends_ < kMaxResendsOfUnread) {
    sendAgain();
  } else {
    onConnectionLost("it refused the stream", false);
  }
}

void Exchange::sendAgain() {
  ++resends_;
  boarded_ = lost_with_another_ = false;
  timeout_.cancel();
  pool_.dispatch(*this);
}

void Exchange::setPaused(bool paused) {
  if (std::exchange(paused_, paused) != paused && carrier_ != nullptr && boarded_) {
    carrier_->onPauseChanged(paused);
    restartTimeout();
  }
}

void Exchange::restartTimeout() {
  const config::Timeouts& timeouts = pool_.origin_.timeouts;
  if (paused_) {
    timeout_.cancel();
  } else {
    output_at_ = has_output_ ? net::now() : output_at_;
    timeout_.runAfter(has_output_ ? timeouts.idle : timeouts.first_byte);
  }
}

void Exchange::onTimeout() {
  const config::Timeouts& timeouts = pool_.origin_.timeouts;
  const MonoTime due = std::min(heard_at_ + timeouts.idle,
                                output_at_ + std::max(timeouts.first_byte, timeouts.idle));
  if (const Duration left = due - net::now(); has_output_ && left > Duration::zero()) {
    timeout_.runAfter(left);
    return;
  }
  carrier_->cancel(*this);
  pool_.retireSilent();
  const bool is_idle = has_output_ && due == heard_at_ + timeouts.idle;
  deliverFailure({.kind = Failure::Kind::TimedOut,
                  .cause = is_idle ? "silent for " + describeDuration(timeouts.idle)
                                   : "no answer in " + describeDuration(timeouts.first_byte),
                  .is_silence = true});
}

} // namespace warmgate::http
