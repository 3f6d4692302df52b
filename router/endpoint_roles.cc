// An endpoint's role, and its part in calls that are split between two.
#include "router/endpoint/pairing.h"
#include "router/endpoint/endpoint.h"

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

// A call from before a reload may know no endpoint of the other role, and then runs whole.
Role Endpoint::roleFor(const Call& call) const {
  return role_ == Role::Both || context_.decoders->hasOnly(*call.route, role_) ? Role::Both : role_;
}

bool Endpoint::mayBegin(const Call& call) const {
  const Role role = roleFor(call);
  const std::string_view path = call.request->listed_path;
  return (role == Role::Both || canSplit(call) == (role == Role::Prefill)) &&
         (path.empty() || settings_.listsPath(path));
}

bool Endpoint::lacksDecoder(const Call& call) const {
  return splits(call) &&
         !context_.decoders->exist({*this, *call.route, *call.request, call.failed_at});
}

bool Endpoint::awaitsDecoder(const Call& call) const {
  return splits(call) &&
         !context_.decoders->haveRoom({*this, *call.route, *call.request, call.failed_at});
}

// A call whose decoders are busy or down must not hold up those that have others.
Call* Endpoint::nextWithDecoder() const {
  Call* first = queue_.next(context_.now);
  if (first == nullptr || !awaitsDecoder(*first)) {
    return first;
  }
  if (uses_.routes <= 1 && first->failed_at.empty() && !lacksDecoder(*first)) {
    return nullptr;
  }
  const Call* blocked = first;
  for (Call* call : queue_.front(context_.now, queue_.size())) {
    const bool is_alike = call->route == blocked->route && call->failed_at == blocked->failed_at &&
                          call->request->scan.model == blocked->request->scan.model;
    if (!is_alike && !awaitsDecoder(*call)) {
      return call;
    }
    blocked = call;
  }
  return nullptr;
}

void Endpoint::pairWithDecoder(Call& call) {
  Endpoint& decoder =
      *context_.decoders->choose({*this, *call.route, *call.request, call.failed_at}, call.id);
  call.decision.decoder = decoder.id_;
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
