#include "router/placement/cost_model.h"

#include <algorithm>

namespace warmgate::router {
namespace {

constexpr double kNoise = 0.05;
// The other endpoints' speed counts for as much as this many samples of an endpoint's own.
constexpr double kUsualWeight = 16;
constexpr double kMeasuredWeight = 3;
// Until answers have been timed, a running call weighs as much as this much prompt.
constexpr double kAssumedCallBytes = 64;
constexpr size_t kAssumedOutputTokens = 128;

// These weights give the cost to other calls of a microsecond of prefill. They are ratios, so they
// hold at any engine's speed. Any prefill uses up capacity and evicts a prefix. With a weight below
// about 10, a fleet near its capacity trades hits for shorter queues until it has neither.
constexpr double kFleetInterference = 20;
// A prefill delays later calls, in proportion to the engine's share of time spent on prompts.
constexpr double kArrivalsInterference = 8;
// A prefill stalls each running call, which users mind less than a late first token.
constexpr double kRunningInterference = 0.3;

} // namespace

bool isClearlyBelow(double prediction, double other) {
  return prediction * (1 + kNoise) < other;
}

CostModel::CostModel(const Call& call, std::span<Endpoint* const> endpoints,
                     const Admission& admission, const PrefixIndex& index, MonoTime now)
    : call_(call), admission_(admission), now_(now),
      first_token_(usualOf(endpoints, &LatencyModel::first_token)),
      next_token_(usualOf(endpoints, &LatencyModel::next_token)) {
  if (call.length() >= kBlockBytes) {
    path_ = index.pathOf(*call.fingerprint);
  }
  if (first_token_.weight < 1) {
    const auto assumed = [](const Endpoint* each) { return each->rates.prefillMicrosPerByte(); };
    first_token_ = {assumed(std::ranges::min(endpoints, {}, assumed))};
  }
}

CostModel::Line CostModel::usualOf(std::span<Endpoint* const> endpoints,
                                   LinearFit LatencyModel::*fit) const {
  Line sum;
  for (const Endpoint* endpoint : endpoints) {
    const LinearFit& own = endpoint->load.latency().*fit;
    if (const double weight = own.weight(now_); weight > 0) {
      sum = {sum.slope + weight * own.slope(), sum.intercept + weight * own.intercept(),
             sum.weight + weight};
    }
  }
  return sum.weight > 0 ? Line{sum.slope / sum.weight, sum.intercept / sum.weight, sum.weight}
                        : sum;
}

CostModel::Line CostModel::blend(const LinearFit& own, const Line& usual) const {
  const double weight = own.weight(now_);
  if (weight <= 0) {
    return usual;
  }
  const double share = weight / (weight + kUsualWeight);
  return {usual.slope + share * (own.slope() - usual.slope),
          usual.intercept + share * (own.intercept() - usual.intercept), usual.weight};
}

Estimate CostModel::at(Endpoint& endpoint) const {
  return at(endpoint, call_.length() >= kBlockBytes ? endpoint.tracker.cachedOf(call_, path_) : 0);
}

Estimate CostModel::at(Endpoint& endpoint, size_t cached) const {
  const size_t ends = admission_.endsBeforeTurnOf(endpoint, call_);
  // It would pass some of the queue, if its priority or its tenant's turn allows.
  const auto waiting = static_cast<double>(endpoint.calls() - endpoint.running);
  const auto passed = static_cast<double>(endpoint.queue.size() - endpoint.queue.aheadOf(call_));
  const double bytes =
      static_cast<double>(endpoint.load.waitingBytes()) * (1 - passed / std::max(waiting, 1.0));
  return predict(endpoint, cached, {bytes, ends, endpoint.callsOfAllGateways()});
}

Estimate CostModel::staying(Endpoint& endpoint, size_t ahead) const {
  const double share = static_cast<double>(ahead) / static_cast<double>(endpoint.queue.size());
  const double bytes = share * static_cast<double>(endpoint.load.waitingBytes());
  return predict(endpoint, call_.size - call_.attempt.share.bytes,
                 {bytes, ahead + 1, endpoint.callsOfAllGateways() - 1});
}

Estimate CostModel::predict(Endpoint& endpoint, size_t cached, const Wait& wait) const {
  const LoadModel& load = endpoint.load;
  const Line first =
      first_token_.weight >= 1 ? blend(load.latency().first_token, first_token_) : first_token_;
  const double prefill = static_cast<double>(call_.size - cached) * first.slope;
  const auto calls = static_cast<double>(wait.calls);
  const double for_permit = static_cast<double>(wait.ends) * load.microsBetweenEnds() +
                            static_cast<double>(endpoint.pauseLeft(call_).count());
  // Stale samples must not refuse calls, or no fresh samples would ever come.
  const bool needs_sample =
      wait.ends == 0 && !load.awaitsFirstToken() && load.latency().first_token.isStale(now_);
  Estimate estimate{.endpoint = &endpoint,
                    .cached = cached,
                    .prefill = prefill,
                    .measured = first.weight >= kMeasuredWeight && !needs_sample &&
                                (wait.ends == 0 || load.latency().call)};
  const double work = static_cast<double>(call_.size - cached) * microsPerByte();
  double crowding = kAssumedCallBytes * first.slope;
  // A provider computes prompts side by side.
  const double for_prompts =
      endpoint.status.profile().isHosted()
          ? 0
          : (load.sentBytes() + wait.bytes) * first.slope + load.stalledMicros();
  estimate.ttft = std::max(for_permit, for_prompts) + first.intercept + prefill;
  if (next_token_.weight >= 1) {
    const size_t usual = endpoint.rates.usualOutputTokens().value_or(kAssumedOutputTokens);
    const size_t tokens = std::min(usual, call_.request->scan.max_output_tokens.value_or(usual));
    // Its steps slow down each running call's, and each of theirs slows down its own.
    crowding = std::max(crowding, 2 * static_cast<double>(tokens) *
                                      blend(load.latency().next_token, next_token_).slope);
  }
  // At a paid provider, a prefill costs as much as on a self-hosted engine that is fully busy.
  const double busy =
      endpoint.status.isMetered() ? 1 : std::min(load.recentByteRate() * microsPerByte(), 1.0);
  estimate.interference =
      work * (kFleetInterference + kArrivalsInterference * busy + kRunningInterference * calls) +
      calls * crowding;
  return estimate;
}

} // namespace warmgate::router
