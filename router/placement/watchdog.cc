#include "router/placement/watchdog.h"

#include <algorithm>

namespace warmgate::router {
namespace {

using namespace std::chrono_literals;
using Fault = OutlierDetector::Fault;

constexpr Duration kWatchInterval = 500ms;
// An answer is overdue after this long, and so many times what like calls take.
constexpr Duration kLeastPatience = 3s;
constexpr double kPatienceFactor = 4;
constexpr double kFewestSamples = 7;
// So many overdue calls turn others away from an endpoint that cannot be probed.
constexpr size_t kOverdueWithoutProbe = 3;
// An unstreamed answer may be this slow, and if it has no limit, this long.
constexpr Duration kSlowestToken = 60ms;
constexpr size_t kUnlimitedTokens = 1000;

// A sample's time for each byte includes decoding, so it is an upper bound, as is an assumed speed.
double microsFor(double bytes, const AnswerPace::Sample& usual, const Endpoint& endpoint) {
  return bytes * std::min(usual.micros / std::max(usual.bytes, 1.0), endpoint.load.microsPerByte());
}

Duration patienceFor(double micros) {
  return kLeastPatience + Duration(static_cast<int64_t>(kPatienceFactor * micros));
}

// Whether one of the oldest calls may be a long answer, which all else waits behind. An engine that
// shows its queue would have been seen to work. A call that was slow elsewhere too is likely long.
bool mayBeRunning(const Endpoint& endpoint, const Call& call, size_t age_rank, MonoTime now) {
  const size_t slots = endpoint.status.report().slots;
  const bool is_full = endpoint.running >= endpoint.permits();
  const size_t tokens =
      std::min<size_t>(call.request->scan.max_output_tokens.value_or(kUnlimitedTokens), UINT32_MAX);
  const bool has_worked = endpoint.pace.heardAt() != MonoTime() && !call.attempt.probation;
  return has_worked && !endpoint.status.report().kv && !call.attempt.shows_prefill &&
         (is_full || call.retries.was_given_up || age_rank < std::max<size_t>(slots, 1)) &&
         now - call.attempt.sent_at < kSlowestToken * static_cast<int64_t>(tokens);
}

} // namespace

void Watchdog::start() {
  if (!review_) {
    review_.emplace(timers_, Deadline{clock_.now + kWatchInterval, Deadline::Of::Watchdog});
  }
}

void Watchdog::review() {
  review_.reset();
  std::map<EndpointId, Unanswered> quiet;
  std::map<ModelLanes::Lane, size_t> overdue_in;
  for (const auto& [id, probe] : watched_) {
    quiet[id];
  }
  for (auto& [id, call] : calls_) {
    if (!call.request || !call.pool->hasAlternatives()) {
      continue;
    }
    start();
    if (!call.is<stage::Sent>() || call.attempt.is_prefilled ||
        endpoints_[call.endpoint()].paceOf(call).heardAt() >= clock_.now - kLeastPatience) {
      continue;
    }
    if (!call.attempt.lane) {
      quiet[call.endpoint()].push_back(&call);
    } else if (isOverdue(call)) {
      ++overdue_in[call.attempt.lane];
    }
  }
  judgeLanes(overdue_in);
  for (auto& [id, calls] : quiet) {
    std::ranges::sort(calls, {},
                      [](const Call* call) { return std::pair(call->attempt.sent_at, call->id); });
    if (Endpoint* endpoint = endpoints_.find(id)) {
      judge(*endpoint, calls);
    } else {
      watched_.erase(id);
    }
  }
  // Only now, since settling may change the calls' stages.
  for (const auto& [id, calls] : quiet) {
    if (Endpoint* endpoint = endpoints_.find(id)) {
      scheduler_.settle(*endpoint);
    }
  }
  if (!watched_.empty() || !overdue_lanes_.empty()) {
    start();
  }
}

AnswerPace::Sample Watchdog::usualFor(const Call& call) const {
  constexpr size_t kMostSiblings = 32;
  const std::vector<EndpointId>& all = call.pool->all();
  AnswerPace::Sample sum;
  for (const bool is_streamed : {call.attempt.shows_prefill, !call.attempt.shows_prefill}) {
    for (size_t i = 0; i < all.size() && (i < kMostSiblings || sum.answers < kFewestSamples); ++i) {
      const Endpoint& each = endpoints_[all[i]];
      const ModelLane* lane = each.laneOf(call);
      const AnswerPace::Sample& more =
          (lane != nullptr ? lane->pace : each.pace).sample(is_streamed);
      sum = {sum.answers + more.answers, sum.micros + more.micros, sum.bytes + more.bytes};
    }
    if (sum.answers >= kFewestSamples) {
      break;
    }
  }
  return sum;
}

bool Watchdog::isOverdue(const Call& call) const {
  Endpoint& endpoint = endpoints_[call.endpoint()];
  const MonoTime since = std::max(call.attempt.sent_at, endpoint.paceOf(call).heardAt());
  // A call that has outlasted one probe waits as long again for the next.
  if (clock_.now - since <= std::max(kLeastPatience, since - call.attempt.sent_at)) {
    return false;
  }
  const AnswerPace::Sample usual = usualFor(call);
  const double prefill = microsFor(call.attempt.share.bytesToAnswer(), usual, endpoint);
  return usual.answers >= kFewestSamples &&
         clock_.now - since > patienceFor(std::max(usual.micros / usual.answers, prefill));
}

// A provider may think for minutes about any prompt, and bills a call that is moved twice.
void Watchdog::judgeLanes(const std::map<ModelLanes::Lane, size_t>& overdue_in) {
  for (const ModelLanes::Lane& lane : std::exchange(overdue_lanes_, {})) {
    lane->pace.is_overdue = false;
  }
  for (const auto& [lane, overdue] : overdue_in) {
    if (overdue >= kOverdueWithoutProbe) {
      lane->pace.is_overdue = true;
      overdue_lanes_.push_back(lane);
    }
  }
}

void Watchdog::judge(Endpoint& endpoint, const Unanswered& calls) {
  const MonoTime heard_at = endpoint.pace.heardAt();
  if (const auto watched = watched_.find(endpoint.id); watched != watched_.end()) {
    const Probe probe = watched->second;
    const bool is_awaited = endpoint.gate.warmers.has(probe.id) && heard_at < probe.sent_at;
    if (is_awaited && clock_.now < probe.deadline) {
      return;
    }
    watched_.erase(watched);
    endpoint.pace.is_overdue = false;
    if (is_awaited) {
      endpoint.gate.jobs.cancel(probe.id);
      onSilent(endpoint, calls);
      return;
    }
  }
  size_t overdue = 0;
  bool needs_no_probe = !endpoint.hasPermit();
  for (size_t i = 0; i < calls.size() && overdue < kOverdueWithoutProbe; ++i) {
    if (isOverdue(*calls[i])) {
      ++overdue;
      needs_no_probe = needs_no_probe || (calls[i]->attempt.probation &&
                                          endpoint.outliers.probation() == Fault::Silence);
    }
  }
  if (overdue > 0 && needs_no_probe) {
    onSilent(endpoint, calls);
  } else if (overdue > 0 && (sendProbe(endpoint, calls) || overdue == kOverdueWithoutProbe)) {
    endpoint.pace.is_overdue = true;
    watched_.try_emplace(endpoint.id);
  }
}

bool Watchdog::sendProbe(Endpoint& endpoint, const Unanswered& calls) {
  const Call& call = *calls.front();
  if (endpoint.status.settings().isThirdParty() || call.length() == 0 || !call.dialect->isGated() ||
      call.decision.decoder || !call.request->isWorthKeeping() ||
      !outliers_.hasFitSibling(call, endpoint)) {
    return false;
  }
  const size_t length = call.prompt().cutAt(
      std::min(call.length(), call.prompt().pieces().front().length + kBlockBytes));
  if (length == 0 || !endpoint.view.policyFor(*call.pool, *call.request).isHarmless(length)) {
    return false;
  }
  double backlog = 0;
  for (const Call* each : calls) {
    backlog += static_cast<double>(each->attempt.share.bytes);
  }
  const WarmerId id = endpoint.gate.jobs.runInBackground({.cause = journal::PrewarmCause::Probe,
                                                          .pool = call.pool,
                                                          .request = call.request,
                                                          .length = length,
                                                          .sender = call.id,
                                                          .worker = call.worker});
  watched_[endpoint.id] = {id, clock_.now,
                           clock_.now + patienceFor(microsFor(backlog, usualFor(call), endpoint))};
  return true;
}

void Watchdog::onSilent(Endpoint& endpoint, const Unanswered& calls) {
  Unanswered stuck;
  for (size_t i = 0; i < calls.size(); ++i) {
    if (!mayBeRunning(endpoint, *calls[i], i, clock_.now)) {
      stuck.push_back(calls[i]);
    }
  }
  if (!stuck.empty() && !endpoint.outliers.isEjected()) {
    outliers_.eject(*stuck.front(), endpoint, nullptr,
                    {.fault = Fault::Silence, .cause = "it answers no call"});
  }
  for (Call* call : stuck) {
    move(*call, endpoint);
  }
}

void Watchdog::giveUpOn(const Endpoint& endpoint) {
  for (auto& [id, call] : calls_) {
    if (call.decision.decoder == endpoint.id ||
        (call.is<stage::Sent>() && call.endpoint() == endpoint.id)) {
      move(call, endpoint);
    }
  }
}

void Watchdog::move(Call& call, const Endpoint& from) {
  if (call.request && call.decision.retriable && !call.decision.lost &&
      outliers_.hasFitSibling(call, from)) {
    call.decision.lost = from.id;
    call.wake(outbox_);
  }
}

} // namespace warmgate::router
