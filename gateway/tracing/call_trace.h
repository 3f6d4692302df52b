#pragma once

#include <memory>
#include <optional>
#include <string>

#include "gateway/http/headers.h"
#include "gateway/tracing/otlp.h"
#include "router/effects.h"

namespace warmgate::gateway {

// The spans of one call: its own, and a child for each hold, each wait in a queue and each attempt.
class CallTrace {
public:
  struct Start {
    std::optional<TraceContext> caller;
    std::string_view trace_state;
    router::Hash seed; // Unique to the call, and not to be guessed.
    MonoTime first_byte;
  };

  // Null unless the call is sampled: by the caller's flag or, if it sent no trace, with probability
  // `sample`.
  static std::unique_ptr<CallTrace> begin(const Start& start, double sample);
  explicit CallTrace(const Start& start);

  const TraceContext& context() const { return own_; }

  void setPath(std::string_view path);
  void addHold(const journal::PrefixHeld& hold, MonoTime since);
  void addQueueWait(const router::QueueWait& wait);
  void beginAttempt(MonoTime now);
  // Makes the open attempt the parent of the endpoint's own spans.
  void propagate(http::Headers& to_endpoint) const;
  void endAttempt(const journal::AttemptFailed& attempt, MonoTime now);
  const otlp::Spans& end(const journal::CallEnded& call, MonoTime attempt_ended);

private:
  SpanId nextId();
  otlp::Span child(std::string_view name, MonoTime since, MonoTime until);
  otlp::Span closeAttempt(MonoTime now, std::optional<journal::Code> reason);
  int64_t wallMicros(MonoTime stamp) const { return arrival_us_ + (stamp - first_byte_).count(); }

  router::Hash ids_;
  TraceContext own_;
  SpanId parent_{};
  std::string trace_state_;
  const MonoTime first_byte_;
  const int64_t arrival_us_;
  std::optional<MonoTime> attempt_began_;
  std::string_view operation_;
  SpanId attempt_{};
  otlp::Spans spans_;
};

} // namespace warmgate::gateway
