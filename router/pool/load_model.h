#pragma once

#include "router/core/time.h"
#include "router/pool/decaying_rate.h"
#include "router/pool/latency_model.h"
#include "router/pool/rates.h"

namespace warmgate::router {

// One call's part in its endpoint's load.
struct LoadShare {
  enum class Stage : uint8_t {
    None,
    Waiting,
    Prefill,
    Decode,
    Unseen, // Sent and not streamed, so its prefill cannot be told from its decode.
  };

  double bytesToAnswer() const { return bytes_ahead + static_cast<double>(bytes); }

  Stage stage = Stage::None;
  size_t bytes = 0; // To be computed.
  // When it was sent.
  MonoTime sent_at;
  double bytes_ahead = 0;
  size_t answered_at_its_turn = 0; // The endpoint's total of answered bytes, if none overtakes.
  size_t concurrency = 0;
  // When it had its first output.
  MonoTime answered_at;
  size_t computed_before = 0;   // The endpoint's total of computed bytes by then.
  std::optional<Duration> turn; // Its own prefill time, less the wait for calls ahead.
};

// The work that one endpoint has been given and has not finished, and the pace at which it gets
// through it. Prompts are taken to be computed one after another.
class LoadModel {
public:
  LoadModel(const Clock& clock, const Rates& rates) : clock_(clock), rates_(rates) {}

  // The call is held or queued.
  void onWaiting(LoadShare& share);
  // It has at most `cold_bytes` to compute.
  void onSent(LoadShare& share, size_t cold_bytes, bool shows_prefill);
  // Before `onAnswered`: counts as ahead of it the prompts that were in fact computed first.
  void allowForOvertaking(LoadShare& share) const;
  // Only a prompt that could be read tells how fast bytes are computed.
  void onAnswered(LoadShare& share, bool is_readable);
  // `reply` is null unless it ended well.
  void onGone(LoadShare& share, const Reply* reply = nullptr);
  // Adds a prefill whose end cannot be observed, or that belongs to no local call.
  void addUnseen(size_t bytes);
  // Another gateway has sent it so much to compute.
  void onPeerSent(size_t bytes);
  // A decode leg has got its prompt from elsewhere.
  void onHandedOver(LoadShare& share);
  void setPeersDecoding(size_t calls) { peers_decoding_ = calls; }

  // The recent rate of uncached prompt bytes sent to it, per microsecond.
  double recentByteRate() const { return recent_.at(clock_.now); }
  // The share of its time that prompts have asked for, over the last seconds and the last minute.
  double prefillShare() const { return lately_.at(clock_.now) * microsPerByte(); }
  double steadyPrefillShare() const { return steady_.at(clock_.now) * microsPerByte(); }
  // Of a prompt that was sent lately.
  double meanPrefillMicros() const;
  // The calls of this gateway that are past their prompts, or may be.
  size_t decoding() const { return running_ - prefilling_; }
  size_t waitingBytes() const { return waiting_bytes_; }
  bool awaitsFirstToken() const { return streamed_bytes_ > 0; }
  // What is left of the prompts that it has been sent.
  double sentBytes() const;
  // How long its first tokens are overdue, beyond a generous multiple of the prediction.
  double stalledMicros() const;
  // How often one of its calls ends.
  double microsBetweenEnds() const;
  const LatencyModel& latency() const { return latency_; }
  double microsPerByte() const;

private:
  double microsSince(MonoTime then) const;
  double unseenBytes() const;
  void countPrompt(size_t bytes);
  void beginRunning(LoadShare& share);

  const Clock& clock_;
  const Rates& rates_;
  LatencyModel latency_;
  size_t waiting_bytes_ = 0;
  size_t streamed_bytes_ = 0; // Of streamed calls that have not answered.
  MonoTime streamed_since_;   // When the first of those can have begun.
  double unseen_bytes_ = 0;   // As of `unseen_at_`.
  MonoTime unseen_at_;
  DecayingRate recent_{std::chrono::seconds(2)};
  DecayingRate lately_{std::chrono::seconds(4)};
  DecayingRate prompts_lately_{std::chrono::seconds(4)};
  DecayingRate steady_{std::chrono::seconds(30)};
  size_t computed_bytes_ = 0;               // In all.
  size_t answered_bytes_ = 0;               // Those of streamed calls.
  MonoTime abandoned_at_ = MonoTime::min(); // When one of those last ended with no first token.
  size_t running_ = 0;
  size_t prefilling_ = 0;
  size_t peers_decoding_ = 0;
  double sent_at_sum_ = 0;
};

} // namespace warmgate::router
