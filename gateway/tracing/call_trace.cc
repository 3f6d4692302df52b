#include "gateway/tracing/call_trace.h"

#include <bit>

#include "gateway/net/clock.h"

namespace warmgate::gateway {
namespace {

using journal::Code;
using journal::Terminal;
using Kind = otlp::Span::Kind;

constexpr size_t kMaxTraceStateBytes = 512;
constexpr size_t kMaxQueueWaits = 128;

bool isFailure(std::optional<Code> reason) {
  return reason && info(*reason).terminal == Terminal::Failed;
}

// By OpenTelemetry's rule for servers, a client's own mistake or departure is no error.
bool isServersFault(const journal::CallEnded& call) {
  const int status = call.status.value_or(0);
  return call.reason && info(*call.reason).terminal != Terminal::Cancelled &&
         (status < 400 || status >= 500);
}

// OpenTelemetry has no name of its own for the Responses or the Messages API.
std::string_view operationOf(std::string_view path) {
  if (path == "/v1/chat/completions" || path == "/v1/responses" || path == "/v1/messages") {
    return "chat";
  }
  return path == "/v1/completions"  ? "text_completion"
         : path == "/v1/embeddings" ? "embeddings"
                                    : "";
}

template <typename Enum>
std::string_view nameIfAny(const std::optional<Enum>& value) {
  return value ? name(*value) : "";
}

} // namespace

std::unique_ptr<CallTrace> CallTrace::begin(const Start& start, double sample) {
  const double draw = static_cast<double>(start.seed.high >> 11U) * 0x1p-53;
  const bool is_sampled = start.caller ? start.caller->is_sampled : draw < sample;
  return is_sampled ? std::make_unique<CallTrace>(start) : nullptr;
}

CallTrace::CallTrace(const Start& start)
    : ids_(start.seed), first_byte_(start.first_byte), arrival_us_(net::wallMicros(first_byte_)) {
  own_ = {start.caller ? start.caller->trace : std::bit_cast<TraceId>(ids_), nextId(), true};
  if (start.caller) {
    own_.is_random = start.caller->is_random;
    parent_ = start.caller->span;
    trace_state_ = start.trace_state.size() <= kMaxTraceStateBytes ? start.trace_state : "";
  }
}

void CallTrace::setPath(std::string_view path) {
  operation_ = operationOf(path);
}

SpanId CallTrace::nextId() {
  ids_ = router::extend(ids_, {1, 1});
  return std::bit_cast<SpanId>(ids_.low);
}

otlp::Span CallTrace::child(std::string_view name, MonoTime since, MonoTime until) {
  return {.name = name,
          .trace = own_.trace,
          .id = nextId(),
          .parent = own_.span,
          .start_us = wallMicros(since),
          .end_us = wallMicros(until)};
}

void CallTrace::addHold(const journal::PrefixHeld& hold, MonoTime since) {
  spans_.add(child("hold", since, since + Duration(hold.waited_us)),
             {{"warmgate.endpoint", hold.endpoint},
              {"warmgate.ended", name(hold.ended)},
              {"warmgate.warmer", name(hold.warmer)},
              {"warmgate.warm_id", hold.warm_id},
              {"warmgate.prefix", hold.prefix},
              {"warmgate.prefix_tokens", hold.prefix_tokens}});
}

void CallTrace::addQueueWait(const router::QueueWait& wait) {
  if (spans_.count < kMaxQueueWaits) {
    spans_.add(child("queue", wait.since, wait.until), {{"warmgate.reason", name(wait.reason)}});
  }
}

void CallTrace::beginAttempt(MonoTime now) {
  attempt_began_ = now;
  attempt_ = nextId();
}

void CallTrace::propagate(http::Headers& to_endpoint) const {
  // A state that came without a valid parent belongs to no trace.
  to_endpoint = http::endToEnd(to_endpoint, [this](std::string_view name) {
    return name == "traceparent" || (name == "tracestate" && parent_ == SpanId());
  });
  to_endpoint.add("traceparent",
                  TraceContext{own_.trace, attempt_, true, own_.is_random}.traceparent());
}

otlp::Span CallTrace::closeAttempt(MonoTime now, std::optional<Code> reason) {
  otlp::Span span = child("attempt", std::exchange(attempt_began_, {}).value_or(now), now);
  span.id = attempt_;
  span.kind = Kind::Client;
  span.error = isFailure(reason) ? name(*reason) : "";
  return span;
}

void CallTrace::endAttempt(const journal::AttemptFailed& attempt, MonoTime now) {
  spans_.add(closeAttempt(now, attempt.reason), {{"warmgate.endpoint", attempt.endpoint},
                                                 {"warmgate.attempt", attempt.attempt},
                                                 {"warmgate.reason", name(attempt.reason)},
                                                 {"http.response.status_code", attempt.status}});
}

const otlp::Spans& CallTrace::end(const journal::CallEnded& call, MonoTime attempt_ended) {
  const MonoTime now = first_byte_ + Duration(call.total_us);
  if (attempt_began_) {
    spans_.add(closeAttempt(attempt_ended, call.reason),
               {{"warmgate.endpoint", call.endpoint},
                {"warmgate.decode_endpoint", call.legs.decode_endpoint},
                {"warmgate.attempt", call.attempts},
                {"warmgate.reason", nameIfAny(call.reason)},
                {"warmgate.upstream_rid", call.upstream_rid}});
  }
  const journal::Usage& usage = call.cost.usage;
  spans_.add({.name = "call",
              .kind = Kind::Server,
              .trace = own_.trace,
              .id = own_.span,
              .parent = parent_,
              .trace_state = trace_state_,
              .start_us = arrival_us_,
              .end_us = wallMicros(now),
              .error = isServersFault(call) ? name(*call.reason) : ""},
             {{"warmgate.client_rid", call.began.ids.client_rid},
              {"warmgate.rid", call.began.ids.rid},
              {"warmgate.api", call.began.api},
              {"warmgate.key", call.began.key},
              {"warmgate.route", call.route},
              {"warmgate.endpoint", call.endpoint},
              {"warmgate.gate", nameIfAny(call.gate)},
              {"warmgate.terminal", name(journal::terminalOf(call.reason))},
              {"warmgate.reason", nameIfAny(call.reason)},
              {"warmgate.ttft_us", call.ttft_us},
              {"http.response.status_code", call.status},
              {"gen_ai.operation.name", operation_},
              {"gen_ai.request.model", call.began.model},
              {"gen_ai.usage.input_tokens", usage.input_tokens},
              {"gen_ai.usage.output_tokens", usage.output_tokens},
              {"gen_ai.usage.cache_read.input_tokens", usage.cache_read_tokens}});
  return spans_;
}

} // namespace warmgate::gateway
