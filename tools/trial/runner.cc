#include "tools/trial/runner.h"

#include <utility>

#include <fmt/core.h>

#include "gateway/net/clock.h"
#include "gateway/net/tls_context.h"

namespace warmgate::trial {

Runner::Runner(net::EventLoop& loop, http::Origin origin, const Options& options,
               Workload& workload, std::string trial_id, OnRecord on_record)
    : workload_(workload), trial_id_(std::move(trial_id)), on_record_(std::move(on_record)),
      pool_(loop, std::move(origin)),
      context_{options, loop, pool_, net::now(),
               [this](Call& call, const Record& record) { onCallEnd(call, record); }},
      calls_(loop), timer_(loop, [this](short) { offerNext(); }), next_(workload.next()) {
  timer_.runSoon();
}

// One offer in each turn of the loop, so that a backlog cannot keep answers from being timed.
void Runner::offerNext() {
  if (const Duration now = net::now() - context_.start; next_ && next_->at <= now) {
    dispatch(std::move(*next_), now);
    next_ = workload_.next();
  }
  if (next_) {
    timer_.runAfter(context_.start + next_->at - net::now());
  }
  stopIfDrained();
}

void Runner::dispatch(Offer offer, Duration now) {
  const Options& options = context_.options;
  const bool warmup = offered_ < options.workload.warmup;
  const size_t sequence = warmup ? offered_ : offered_ - options.workload.warmup;
  ++offered_;
  Record record{.warmup = warmup,
                .sequence = sequence,
                .client_rid = fmt::format("{}-{}{}", trial_id_, warmup ? "warmup-" : "", sequence),
                .scheduled_start = offer.at,
                .actual_start = now,
                .end = now};
  const bool late = now - offer.at > options.max_lag;
  if (late || in_flight_ >= options.max_in_flight) {
    record.outcome = Outcome::ClientScheduleMiss;
    record.detail = late ? "later than --max-lag" : "--max-in-flight calls were open";
    on_record_(record);
    return;
  }
  ++in_flight_;
  calls_.emplace(context_, std::move(offer), std::move(record));
}

void Runner::onCallEnd(Call& call, const Record& record) {
  --in_flight_;
  calls_.dispose(call);
  on_record_(record);
  stopIfDrained();
}

void Runner::interrupt() {
  next_.reset();
  for (Call* call : calls_.snapshot()) {
    call->end(Outcome::TransportError, "the trial was interrupted");
  }
  stopIfDrained();
}

void Runner::stopIfDrained() {
  if (!next_ && in_flight_ == 0) {
    context_.loop.stop();
  }
}

Result<http::Origin> originFor(const Options& options) {
  http::Origin origin{.address = options.url.address, .authority = options.url.authority};
  origin.timeouts.first_byte = origin.timeouts.idle = options.timeout;
  if (options.url.https) {
    auto tls = net::TlsContext::make(net::TlsContext::Role::Client, {});
    if (!tls) {
      return fail(tls.error());
    }
    origin.tls = std::move(*tls);
  }
  return origin;
}

} // namespace warmgate::trial
