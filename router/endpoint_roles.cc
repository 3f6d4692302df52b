// An endpoint's role, and its part in calls that are split between two.
#include "router/decoders.h"
#include "router/endpoint.h"

namespace warmgate::router {

using config::Role;

void Endpoint::setRole(Role role) {
  if (std::exchange(role_, role) == role) {
    return;
  }
  has_had_role_ = true;
  reported_.reset();
  if (probed_ || calls() > 0) {
    gate_.releaseAll();
    beginWarming();
    context_.displacing.push_back(id_);
  }
}

// vLLM gives one set of parameters for a whole batch, which fits only one of its sequences.
bool Endpoint::canSplit(const Call& call) const {
  return (call.api == Api::Chat || call.api == Api::Completions) &&
         (engine_kind_ == config::EngineKind::Sglang || !call.request->scan.several_sequences);
}

bool Endpoint::mayBegin(const Call& call) const {
  return role_ == Role::Both || canSplit(call) == (role_ == Role::Prefill);
}

bool Endpoint::lacksDecoder(const Call& call) const {
  return splits(call) &&
         !context_.decoders->exist({*this, *call.route, *call.request, call.failed_at});
}

bool Endpoint::awaitsDecoder(const Call& call) const {
  return splits(call) &&
         !context_.decoders->haveRoom({*this, *call.route, *call.request, call.failed_at});
}

void Endpoint::pairWithDecoder(Call& call) {
  Endpoint& decoder =
      *context_.decoders->choose({*this, *call.route, *call.request, call.failed_at}, call.id);
  call.orders.decoder = decoder.id_;
  call.decoder_throttle_round = decoder.throttle_.round();
  ++decoder.running_;
}

void Endpoint::onPrefilled(Call& call, const Outcome& outcome) {
  // Until its decoder answers, it may yet be retried.
  std::shared_ptr<const Request> request = call.request;
  const bool answered = call.answered;
  if (!answered && !outcome.reason) {
    onCallAnswered(call);
  }
  remove(call, outcome);
  call.request = std::move(request);
  call.answered = answered;
  call.stage = Call::Stage::Decoding;
}

void Endpoint::onDecodeEnded(const Call& call, const Outcome& outcome) {
  onRequestEnded(call.sent_at, call.decoder_throttle_round, outcome);
}

} // namespace warmgate::router
