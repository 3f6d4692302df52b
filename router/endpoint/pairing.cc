#include "router/endpoint/pairing.h"

namespace warmgate::router {
namespace {

using config::HandOff;
using config::Role;

// A sequential hand-off has one set of parameters, which fits only one sequence of a batch.
bool canSplit(const Endpoint& endpoint, const Call& call) {
  return call.dialect.can_be_split && (endpoint.status.profile().hand_off == HandOff::Bootstrap ||
                                       !call.request->scan.several_sequences);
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

bool Pairing::mayBegin(const Endpoint& endpoint, const Call& call) const {
  const Role role = roleFor(endpoint, call);
  const std::string_view path = call.request->listed_path;
  return (role == Role::Both || canSplit(endpoint, call) == (role == Role::Prefill)) &&
         (path.empty() || endpoint.status.settings().listsPath(path));
}

bool Pairing::splits(const Endpoint& endpoint, const Call& call) const {
  return roleFor(endpoint, call) == Role::Prefill && canSplit(endpoint, call);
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

Endpoint* Pairing::chooseDecoder(const Need& need, uint64_t turn) const {
  const auto is_ready = readiness(need);
  Endpoint* best = nullptr;
  std::tuple<bool, size_t, uint64_t> best_rank;
  for (const EndpointId id : need.pool.members()) {
    Endpoint& decoder = endpoints_[id];
    const std::tuple rank(!is_ready(id), decoder.calls(),
                          openHash({}, turn ^ decoder.status.salt()));
    if ((best == nullptr || rank < best_rank) && suits(decoder, need)) {
      best = &decoder;
      best_rank = rank;
    }
  }
  return best;
}

} // namespace warmgate::router
