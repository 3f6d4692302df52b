#include "router/pool/load_model.h"

#include <algorithm>
#include <cmath>

namespace warmgate::router {
namespace {

using Stage = LoadShare::Stage;

constexpr double kStallMicros = 2e6;
constexpr double kStallFactor = 4;
constexpr double kCallWeight = 0.05;
constexpr int64_t kMinOutputSample = 8;
constexpr size_t kAssumedOutputTokens = 16;

double microsOf(MonoTime time) {
  return std::chrono::duration<double, std::micro>(time.time_since_epoch()).count();
}

} // namespace

double LoadModel::microsSince(MonoTime then) const {
  return microsOf(clock_.now) - microsOf(then);
}

double LoadModel::microsPerByte() const {
  return latency_.first_token.weight(clock_.now) >= 1 ? std::max(latency_.first_token.slope(), 1e-6)
                                                      : rates_.prefillMicrosPerByte();
}

double LoadModel::unseenBytes() const {
  return unseen_bytes_ > 0
             ? std::max(unseen_bytes_ - microsSince(unseen_at_) / microsPerByte(), 0.0)
             : 0;
}

double LoadModel::sentBytes() const {
  const auto streamed = static_cast<double>(streamed_bytes_);
  const double done = streamed > 0 ? microsSince(streamed_since_) / microsPerByte() : 0;
  return std::max(streamed - done, 0.0) + unseenBytes();
}

double LoadModel::stalledMicros() const {
  if (streamed_bytes_ == 0) {
    return 0;
  }
  const double predicted = static_cast<double>(streamed_bytes_) * microsPerByte();
  return std::max(microsSince(streamed_since_) - kStallFactor * predicted - kStallMicros, 0.0);
}

double LoadModel::microsBetweenEnds() const {
  const auto running = static_cast<double>(std::max<size_t>(running_, 1));
  // A call that has run for long is likely to go on for as long again.
  const double age = running_ > 0 ? microsOf(clock_.now) - sent_at_sum_ / running : 0;
  const auto assumed = static_cast<double>(rates_.decodeTime(kAssumedOutputTokens).count());
  return std::max(latency_.call.value_or(assumed), age) / running;
}

double LoadModel::meanPrefillMicros() const {
  const double prompts = prompts_lately_.at(clock_.now);
  return prompts > 0 ? prefillShare() / prompts : 0;
}

void LoadModel::countPrompt(size_t bytes) {
  for (DecayingRate* rate : {&recent_, &lately_, &steady_}) {
    rate->add(static_cast<double>(bytes), clock_.now);
  }
  prompts_lately_.add(1, clock_.now);
}

void LoadModel::beginRunning(LoadShare& share) {
  share.sent_at = clock_.now;
  share.concurrency = ++running_ + peers_decoding_;
  sent_at_sum_ += microsOf(share.sent_at);
}

void LoadModel::onPeerSent(size_t bytes) {
  countPrompt(bytes);
  addUnseen(bytes);
}

void LoadModel::onHandedOver(LoadShare& share) {
  share = {.stage = Stage::Decode, .answered_at = clock_.now, .computed_before = computed_bytes_};
  beginRunning(share);
}

void LoadModel::addUnseen(size_t bytes) {
  unseen_bytes_ = unseenBytes() + static_cast<double>(bytes);
  unseen_at_ = clock_.now;
  computed_bytes_ += bytes;
}

void LoadModel::onWaiting(LoadShare& share) {
  if (share.stage != Stage::Waiting) {
    onGone(share);
    share.stage = Stage::Waiting;
    waiting_bytes_ += share.bytes;
  }
}

void LoadModel::onSent(LoadShare& share, size_t cold_bytes, bool shows_prefill) {
  onGone(share);
  share.bytes = std::min(share.bytes, cold_bytes);
  share.bytes_ahead = sentBytes();
  countPrompt(share.bytes);
  beginRunning(share);
  if (!shows_prefill) {
    share.stage = Stage::Unseen;
    share.computed_before = computed_bytes_;
    addUnseen(share.bytes);
    return;
  }
  share.stage = Stage::Prefill;
  share.answered_at_its_turn = answered_bytes_ + streamed_bytes_;
  ++prefilling_;
  streamed_since_ = streamed_bytes_ == 0 ? clock_.now : streamed_since_;
  streamed_bytes_ += share.bytes;
}

// A burst reaches an engine's batch in any order. Timed against the order of sending, its first
// tokens would seem not to depend on the backlog.
void LoadModel::allowForOvertaking(LoadShare& share) const {
  // Nobody knows how much was computed of a prompt that was abandoned meanwhile.
  if (share.stage == Stage::Prefill && share.sent_at > abandoned_at_) {
    const double more =
        static_cast<double>(answered_bytes_) - static_cast<double>(share.answered_at_its_turn);
    share.bytes_ahead = std::max(share.bytes_ahead + more, 0.0);
  }
}

void LoadModel::onAnswered(LoadShare& share, bool is_readable) {
  if (share.stage != Stage::Prefill) {
    return;
  }
  if (is_readable) {
    latency_.first_token.add(share.bytesToAnswer(), microsSince(share.sent_at), clock_.now);
  }
  share.turn = clock_.now - std::max(share.sent_at, streamed_since_);
  streamed_bytes_ -= share.bytes;
  streamed_since_ = share.answered_at = clock_.now;
  computed_bytes_ += share.bytes;
  answered_bytes_ += share.bytes;
  share.computed_before = computed_bytes_;
  share.stage = Stage::Decode;
  --prefilling_;
}

void LoadModel::onGone(LoadShare& share, const Reply* reply) {
  const Stage stage = std::exchange(share.stage, Stage::None);
  if (stage == Stage::None || stage == Stage::Waiting) {
    waiting_bytes_ -= stage == Stage::Waiting ? share.bytes : 0;
    return;
  }
  const double took = microsSince(share.sent_at);
  if (reply != nullptr) {
    const double usual = latency_.call.value_or(took);
    latency_.call = usual + kCallWeight * (took - usual);
  }
  if (const int64_t tokens = reply != nullptr ? reply->outputTokens() : 0;
      tokens >= kMinOutputSample) {
    // Time spent meanwhile on other prompts is left out, since the cost model counts it separately.
    const double span = stage == Stage::Decode ? microsSince(share.answered_at) : took;
    const double prefill =
        static_cast<double>(computed_bytes_ - share.computed_before) * microsPerByte();
    const double decode = std::max(span - prefill, span / 8);
    latency_.next_token.add(static_cast<double>(share.concurrency + running_ + peers_decoding_) / 2,
                            decode / static_cast<double>(tokens - 1), clock_.now);
  }
  if (stage == Stage::Prefill) {
    --prefilling_;
    streamed_bytes_ -= share.bytes;
    abandoned_at_ = clock_.now;
  } else if (stage == Stage::Unseen) {
    // A call that ends sooner than its predicted prefill has no prefill left.
    const double left = share.bytesToAnswer() - took / microsPerByte();
    addUnseen(0);
    unseen_bytes_ -=
        std::clamp(left, 0.0, std::min(static_cast<double>(share.bytes), unseen_bytes_));
  }
  sent_at_sum_ = --running_ > 0 ? sent_at_sum_ - microsOf(share.sent_at) : 0;
}

} // namespace warmgate::router
