#include "router/fleet/split_model.h"

#include <algorithm>
#include <limits>

namespace warmgate::router {
namespace {

constexpr double kSaturated = 0.9;
constexpr double kHorizonMicros = 5e6;
// With no `slo`, the targets are these multiples of the times on an idle engine.
constexpr double kUsualTtftFactor = 4;
constexpr double kUsualTpotFactor = 2;
constexpr double kLeastTtftTarget = 500'000;

double microsOr(std::optional<Duration> target, double otherwise) {
  return target ? static_cast<double>(target->count()) : otherwise;
}

} // namespace

SplitModel::SplitModel(const config::Route& route, std::span<Endpoint* const> members,
                       MonoTime now) {
  const auto prefills = [](const Endpoint* each) {
    return each->status.role() == config::Role::Prefill;
  };
  // If not, the calls in the prefill engines' queues wait for decoders.
  const bool can_decode = std::ranges::any_of(
      members, [&](const Endpoint* each) { return !prefills(each) && each->hasSparePermit(); });
  double samples = 0;
  double permits = 0;
  double at_decoders = 0;
  double memory = 0;
  for (const Endpoint* endpoint : members) {
    const LoadModel& load = endpoint->load;
    decoding_ += static_cast<double>(load.decoding() + endpoint->peers.sum().decoding);
    const LinearFit& fit = load.latency().next_token;
    if (const double weight = fit.weight(now); weight > 0) {
      step_ += weight * fit.intercept();
      step_per_call_ += weight * fit.slope();
      samples += weight;
    }
    if (prefills(endpoint)) {
      prefillers_ += endpoint->isFit() ? 1 : 0;
      prefill_share_ += load.prefillShare();
      one_prefill_ += load.prefillShare() * load.meanPrefillMicros();
      backlog_ += (load.sentBytes() + (can_decode ? static_cast<double>(load.waitingBytes()) : 0)) *
                  load.microsPerByte();
      at_decoders += can_decode ? 0 : static_cast<double>(endpoint->queue.size());
    } else if (endpoint->isFit()) {
      ++decoders_;
      permits += static_cast<double>(endpoint->status.settings().max_in_flight);
      at_decoders += static_cast<double>(endpoint->queue.size());
      memory += endpoint->status.report().kv.value_or(KvReport()).usage;
    }
  }
  one_prefill_ = prefill_share_ > 0 ? one_prefill_ / prefill_share_ : 0;
  step_ /= samples > 0 ? samples : 1;
  step_per_call_ /= samples > 0 ? samples : 1;
  room_taken_ =
      std::max(permits > 0 ? (decoding_ + at_decoders) * decoders_ / permits : 0, memory) /
      kSaturated;
  ttft_target_ =
      microsOr(route.slo_ttft, std::max(kUsualTtftFactor * one_prefill_, kLeastTtftTarget));
  tpot_target_ =
      microsOr(route.slo_tpot, std::max(kUsualTpotFactor * (step_ + step_per_call_), 1.0));
}

// Slower steps keep each call for longer, which makes the batch larger again (Little's law).
double SplitModel::tpotWith(double decoders) const {
  const double now = step_ + step_per_call_ * decoding_ / decoders_;
  const double at_first = step_ + step_per_call_ * decoding_ / decoders;
  return now > 0 ? step_ + (at_first - step_) * at_first / now : 0;
}

// Prompts queue as in M/D/1 up to saturation, and past it their backlog grows.
SplitModel::Projection SplitModel::with(int more) const {
  const double prefillers = prefillers_ + more;
  const double decoders = decoders_ - more;
  if (prefillers < 1 || decoders < 1 || decoders_ < 1) {
    return {.strain = std::numeric_limits<double>::infinity()};
  }
  const double busy = std::min(prefill_share_ / prefillers, kSaturated);
  const double queueing =
      std::max(one_prefill_ * busy / (2 * (1 - busy)), backlog_ / prefillers - one_prefill_);
  Projection projected{one_prefill_ + queueing +
                           (prefill_share_ / prefillers - busy) * kHorizonMicros,
                       tpotWith(decoders)};
  projected.strain = std::max(
      {projected.ttft / ttft_target_, projected.tpot / tpot_target_, room_taken_ / decoders});
  return projected;
}

} // namespace warmgate::router
