#include "tools/trial/runner.h"

#include <utility>

#include <fmt/core.h>

#include "gateway/net/clock.h"

namespace warmgate::trial {

Runner::Runner(Session& session, std::list<Remote>& servers, const Options& options,
               Workload& workload, std::string trial_id, OnRecord on_record)
    : session_(session), servers_(servers), next_server_(servers.begin()), workload_(workload),
      trial_id_(std::move(trial_id)), on_record_(std::move(on_record)),
      context_{options, session.loop(),
               RequestMaker(options.caller, {.token_ids = options.accounting == Accounting::Ids}),
               net::now(), [this](Call& call, const Record& record) { onCallEnd(call, record); }},
      calls_(session.loop()), timer_(session.loop(), [this](short) { offerNext(); }),
      next_(workload.next()) {}

void Runner::play(size_t offers) {
  last_offer_ += offers;
  if (next_) {
    shift_ = net::now() - context_.start - next_->at;
  }
  timer_.runSoon();
  if (session_.interrupted() || !session_.runUntil([this] { return isDrained(); })) {
    abandon();
  }
  timer_.cancel();
}

// One offer in each turn of the loop, so that a backlog cannot keep answers from being timed.
void Runner::offerNext() {
  if (const Duration now = net::now() - context_.start; hasOffer() && next_->at + shift_ <= now) {
    dispatch(*std::exchange(next_, std::nullopt), now);
    next_ = workload_.next();
  }
  if (hasOffer()) {
    timer_.runAfter(context_.start + shift_ + next_->at - net::now());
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
                .scheduled_start = offer.at + shift_,
                .actual_start = now,
                .end = now};
  const bool late = now - record.scheduled_start > options.max_lag;
  if (late || in_flight_ >= options.max_in_flight) {
    record.outcome = Outcome::ClientScheduleMiss;
    record.detail = late ? "later than --max-lag" : "--max-in-flight calls were open";
    on_record_(record);
    return;
  }
  ++in_flight_;
  prompt_bytes_ += offer.prompt.size();
  calls_.emplace(context_, *next_server_, std::move(offer), std::move(record));
  if (++next_server_ == servers_.end()) {
    next_server_ = servers_.begin();
  }
}

void Runner::onCallEnd(Call& call, const Record& record) {
  --in_flight_;
  calls_.dispose(call);
  on_record_(record);
  stopIfDrained();
}

void Runner::abandon() {
  next_.reset();
  for (Call* call : calls_.snapshot()) {
    call->end(Outcome::TransportError, std::string(kInterrupted));
  }
  stopIfDrained();
}

void Runner::stopIfDrained() {
  if (isDrained()) {
    context_.loop.stop();
  }
}

} // namespace warmgate::trial
