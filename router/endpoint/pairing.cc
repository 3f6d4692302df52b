#include "router/endpoint/pairing.h"

#include <cmath>

namespace warmgate::router {
namespace {

using config::HandOff;
using config::Role;

constexpr size_t kComparedDecoders = 16;

// A sequential hand-off has one set of parameters, which fits only one sequence of a batch. SGLang
// refuses several choices. A background response must stay at the engine that runs it.
bool canSplit(const Endpoint& prefill, const Call& call) {
  const ScannedBody& scan = call.request->scan;
  const bool takes_batches = prefill.status.profile().hand_off == HandOff::Bootstrap;
  return call.dialect->isGated() && !scan.is_background &&
         prefill.hand_offs.worksIn(*call.dialect) &&
         (takes_batches ? scan.choices <= 1 : scan.sequences() == 1);
}

// SGLang's decoders refuse a prompt that no prefill engine has computed.
bool takesWhole(const Endpoint& endpoint) {
  const Role role = endpoint.status.role();
  const config::EngineProfile& engine = endpoint.status.profile();
  return role == Role::Both ||
         (role == Role::Decode && engine.is_paged && engine.hand_off == HandOff::Sequential);
}

bool suits(const Endpoint& decoder, const Pairing::Need& need) {
  const EndpointStatus& own = decoder.status;
  const EndpointStatus& prefill = need.prefill.status;
  if (own.role() == Role::Prefill || !own.takesCalls() || own.profile().hand_off == HandOff::None ||
      &decoder == &need.prefill || std::ranges::count(need.failed_at, decoder.id) > 0) {
    return false;
  }
  const std::string& model = upstreamModel(need.pool.route(), need.request);
  const bool speak_alike = (own.profile().hand_off == HandOff::Bootstrap) ==
                           (prefill.profile().hand_off == HandOff::Bootstrap);
  return (speak_alike || !own.knowsEngine() || !prefill.knowsEngine()) &&
         (!own.lacks(model) || prefill.lists(model) != true);
}

} // namespace

// A call from before a reload may know no endpoint of the other role, and then runs whole.
Role Pairing::roleFor(const Endpoint& endpoint, const Call& call) const {
  const Role role = endpoint.status.role();
  const auto has_same = [&](EndpointId id) { return endpoints_[id].status.role() == role; };
  return role == Role::Both || std::ranges::all_of(call.pool->members(), has_same) ? Role::Both
                                                                                   : role;
}

// The decoder keeps what it is handed, so the next turn may need no hand-off.
void Pairing::onPrefilled(Endpoint& prefill, Call& call, bool has_handed_off, MonoTime now) const {
  prefill.hand_offs.onPrefilled(*call.dialect, has_handed_off);
  if (call.decision.decoder) {
    endpoints_[*call.decision.decoder].load.onHandedOver(call.attempt.decoder_share);
    prefill.view.outbox.noteLoadOf(*call.decision.decoder);
    call.attempt.is_handing_off = true;
    ++prefill.handing_off;
  }
  if (call.decision.decoder && call.length() >= kBlockBytes &&
      prefill.status.profile().hand_off == HandOff::Sequential) {
    endpoints_[*call.decision.decoder].cache.use(*call.fingerprint, call.length(), now);
  }
}

void Pairing::endHandOff(Call& call) const {
  if (std::exchange(call.attempt.is_handing_off, false)) {
    Endpoint& prefill = endpoints_[call.endpoint()];
    --prefill.handing_off;
    prefill.view.outbox.noteLoadOf(prefill.id);
  }
}

std::vector<EndpointId> Pairing::whereItGoesWhole(const Call& call) const {
  const std::vector<EndpointId>& members = call.pool->members();
  const auto prefills = [this](EndpointId id) {
    return endpoints_[id].status.role() == Role::Prefill;
  };
  std::vector<EndpointId> found;
  if (!endpoints_.have_had_roles || !call.fingerprint || std::ranges::none_of(members, prefills)) {
    return found;
  }
  const PrefixIndex::Path path = endpoints_[members.front()].view.index.pathOf(*call.fingerprint);
  std::ranges::copy_if(members, std::back_inserter(found), [&](EndpointId id) {
    const Endpoint& other = endpoints_[id];
    if (!takesWhole(other) || !other.isFit() || other.status.lacks(call.model()) ||
        std::ranges::count(call.retries.failed_at, id) > 0) {
      return false;
    }
    const size_t cold = call.length() - std::min(call.length(), other.tracker.cachedOf(call, path));
    return static_cast<size_t>(other.rates.tokensIn(cold)) < call.route().split_min_tokens;
  });
  return found;
}

bool Pairing::mayBegin(const Endpoint& endpoint, const Call& call) const {
  const std::string_view path = call.request->listed_path;
  const auto has_path = [path](const Endpoint& at) {
    return path.empty() || at.status.settings().listsPath(path);
  };
  if (!has_path(endpoint)) {
    return false;
  }
  const Role role = roleFor(endpoint, call);
  if (role != Role::Decode) {
    return role == Role::Both || splits(endpoint, call);
  }
  // A decoder computes a long prompt only if no other engine can.
  return std::ranges::count(call.whole_at, endpoint.id) > 0 ||
         std::ranges::none_of(call.pool->members(), [&](EndpointId id) {
           const Endpoint& other = endpoints_[id];
           return other.status.role() == Role::Prefill
                      ? canSplit(other, call)
                      : !takesWhole(endpoint) && takesWhole(other) && has_path(other);
         });
}

bool Pairing::splits(const Endpoint& endpoint, const Call& call) const {
  return roleFor(endpoint, call) == Role::Prefill && call.whole_at.empty() &&
         canSplit(endpoint, call);
}

bool Pairing::lacksDecoder(const Endpoint& endpoint, const Call& call) const {
  return splits(endpoint, call) && std::ranges::none_of(call.pool->members(), [&](EndpointId id) {
           return suits(endpoints_[id], Need::of(endpoint, call));
         });
}

// An ejected decoder is used only if no decoder is fit.
auto Pairing::readiness(const Need& need) const {
  const bool any_is_fit = std::ranges::any_of(need.pool.members(), [&](EndpointId id) {
    return endpoints_[id].isFit() && suits(endpoints_[id], need);
  });
  return [this, &need, any_is_fit](EndpointId id) {
    const Endpoint& decoder = endpoints_[id];
    return (decoder.isFit() || !any_is_fit) && decoder.hasSparePermit() && suits(decoder, need);
  };
}

bool Pairing::awaitsDecoder(const Endpoint& endpoint, const Call& call) const {
  return splits(endpoint, call) &&
         std::ranges::none_of(call.pool->members(), readiness(Need::of(endpoint, call)));
}

// A call whose decoders are busy or down must not hold up those that have others.
Call* Pairing::nextToSend(const Endpoint& endpoint, MonoTime now) const {
  Call* first = endpoint.queue.next(now);
  if (first == nullptr || !awaitsDecoder(endpoint, *first)) {
    return first;
  }
  if (endpoint.status.uses().routes <= 1 && first->retries.failed_at.empty() &&
      !lacksDecoder(endpoint, *first)) {
    return nullptr;
  }
  const Call* blocked = first;
  for (Call* call : endpoint.queue.front(now, endpoint.queue.size())) {
    const bool is_alike = call->pool == blocked->pool &&
                          call->retries.failed_at == blocked->retries.failed_at &&
                          call->request->scan.model == blocked->request->scan.model;
    if (!is_alike && !awaitsDecoder(endpoint, *call)) {
      return call;
    }
    blocked = call;
  }
  return nullptr;
}

// A decoder's time for a token grows with its batch, and at some engines more steeply.
double Pairing::slownessOf(const Endpoint& decoder, const Pool& pool, MonoTime now) const {
  constexpr double kLeastSamples = 16;
  constexpr double kNoise = 0.2;
  const auto calls = static_cast<double>(decoder.callsOfAllGateways() + 1);
  const auto predicted = [&](const Endpoint& at) {
    const LinearFit& fit = at.load.latency().next_token;
    return fit.weight(now) >= kLeastSamples ? fit.intercept() + fit.slope() * calls : 0;
  };
  const double own = predicted(decoder);
  double sum = 0;
  double count = 0;
  for (const EndpointId id :
       std::span(pool.members())
           .first(own > 0 ? std::min(pool.members().size(), kComparedDecoders) : 0)) {
    const double each = predicted(endpoints_[id]);
    sum += each;
    count += each > 0 ? 1 : 0;
  }
  const double ratio = sum > 0 ? own * count / sum : 1;
  return calls * (std::abs(ratio - 1) > kNoise ? ratio : 1);
}

Endpoint* Pairing::chooseDecoder(const Need& need, uint64_t turn) const {
  const auto is_ready = readiness(need);
  const size_t bytes = need.request.prompt ? need.request.read().length() : 0;
  Endpoint* best = nullptr;
  std::tuple<bool, bool, double, uint64_t> best_rank;
  for (const EndpointId id : need.pool.members()) {
    Endpoint& decoder = endpoints_[id];
    if (!suits(decoder, need)) {
      continue;
    }
    const bool lacks_memory =
        decoder.handed_bytes + bytes > decoder.cache.capacity().value_or(SIZE_MAX);
    const std::tuple rank(!is_ready(id), lacks_memory,
                          slownessOf(decoder, need.pool, decoder.view.clock.now),
                          openHash({}, turn ^ decoder.status.salt()));
    if (best == nullptr || rank < best_rank) {
      best = &decoder;
      best_rank = rank;
    }
  }
  return best;
}

} // namespace warmgate::router
