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
      calls_(session.loop()), timer_(session.loop(), [this](short) { offerNext(); }) {}

void Runner::play(size_t offers) {
  last_offer_ += offers;
  if (const std::optional<Duration> first = workload_.nextAt()) {
    shift_ = net::now() - context_.start - *first;
  }
  timer_.runSoon();
  if (session_.interrupted() || !session_.runUntil([this] { return isDrained(); })) {
    abandon();
  }
  timer_.cancel();
}

// One offer in each turn of the loop, so that a backlog cannot keep answers from being timed.
void Runner::offerNext() {
  const Duration now = net::now() - context_.start;
  if (const std::optional<Duration> at = nextAt(); at && *at + shift_ <= now) {
    dispatch(workload_.next().value_or(Offer()), now);
  }
  awaitNext();
}

void Runner::awaitNext() {
  if (const std::optional<Duration> at = nextAt()) {
    timer_.runAfter(context_.start + shift_ + *at - net::now());
  }
  stopIfDrained();
}

void Runner::dispatch(Offer offer, Duration now) {
  const Options& options = context_.options;
  const bool warmup = offered_ < options.workload.warmup;
  const size_t sequence = warmup ? offered_ : offered_ - options.workload.warmup;
  ++offered_;
  idle_sessions_.erase(offer.session);
  Record record{.warmup = warmup,
                .sequence = sequence,
                .client_rid = fmt::format("{}-{}{}", trial_id_, warmup ? "warmup-" : "", sequence),
                .scheduled_start = offer.at + shift_,
                .actual_start = now,
                .end = now,
                .agent = offer.agent,
                .session = offer.session,
                .ends_session = offer.ends_session};
  const bool late = now - record.scheduled_start > options.max_lag;
  if (late || in_flight_ >= options.max_in_flight) {
    record.outcome = Outcome::ClientScheduleMiss;
    record.detail = late ? "later than --max-lag" : "--max-in-flight calls were open";
    onRecord(record);
    return;
  }
  send(std::move(offer), std::move(record));
}

void Runner::send(Offer offer, Record record) {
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
  if (!record.is_farewell) {
    onRecord(record);
  }
  awaitNext();
}

void Runner::onRecord(const Record& record) {
  on_record_(record);
  workload_.onEnded(record.agent, record.end - shift_);
  if (record.session.empty() || context_.options.caller.session_end_header.empty()) {
    return;
  }
  idle_sessions_.insert(record.session);
  if (last_offer_ == 0) {
    return;
  }
  const WorkloadOptions& workload = context_.options.workload;
  if (offered_ == workload.warmup + workload.requests) {
    // A router would otherwise keep the room of sessions that the trial's end has cut off.
    for (const std::string& session : std::exchange(idle_sessions_, {})) {
      sendFarewell(session);
    }
  } else if (record.ends_session) {
    idle_sessions_.erase(record.session);
    sendFarewell(record.session);
  }
}

void Runner::sendFarewell(const std::string& session) {
  send({.prompt = "end", .output_tokens = 1, .session = session, .is_farewell = true},
       {.client_rid = fmt::format("{}-{}-end", trial_id_, session), .is_farewell = true});
}

void Runner::abandon() {
  last_offer_ = 0;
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
