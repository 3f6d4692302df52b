#pragma once

#include "router/context.h"
#include "router/pool/latency_model.h"
#include "router/pool/rates.h"

namespace warmgate::router {

// The work that one endpoint has been given and has not finished, and the pace at which it gets
// through it. Prompts are taken to be computed one after another.
class LoadModel {
public:
  LoadModel(const Context& context, const Rates& rates) : context_(context), rates_(rates) {}

  // The call is held or queued, with `share.bytes` to compute.
  void onWaiting(Call& call);
  void onSent(Call& call);
  void onAnswered(Call& call);
  // `reply` is null unless it ended well.
  void onGone(Call& call, const Reply* reply = nullptr);
  // Work whose end will not be seen, or is no call's.
  void addUnseen(size_t bytes);

  // The bytes to compute that it has lately been sent in a microsecond.
  double recentByteRate() const;
  size_t waitingBytes() const { return waiting_bytes_; }
  bool awaitsFirstToken() const { return streamed_bytes_ > 0; }
  // What is left of the prompts that it has been sent.
  double sentBytes() const;
  // How much longer than any prediction it has kept all its new calls waiting.
  double stalledMicros() const;
  // How often one of its calls ends.
  double microsBetweenEnds() const;
  const LatencyModel& pace() const { return pace_; }
  double microsPerByte() const;

private:
  double microsSince(MonoTime then) const;
  double unseenBytes() const;

  const Context& context_;
  const Rates& rates_;
  LatencyModel pace_;
  size_t waiting_bytes_ = 0;
  size_t streamed_bytes_ = 0; // Of streamed calls that have not answered.
  MonoTime streamed_since_;   // When the first of those can have begun.
  double unseen_bytes_ = 0;   // As of `unseen_at_`.
  MonoTime unseen_at_;
  double recent_rate_ = 0;
  MonoTime recent_at_;
  size_t computed_bytes_ = 0; // In all.
  size_t running_ = 0;
  double sent_at_sum_ = 0;
};

} // namespace warmgate::router
