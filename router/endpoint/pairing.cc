#include "router/endpoint/pairing.h"

#include <algorithm>
#include <tuple>

#include "config/roles.h"

namespace warmgate::router {

using config::EngineKind;
using config::Role;

bool Decoders::suits(const Endpoint& decoder, const Need& need) const {
  if (decoder.role() == Role::Prefill || !decoder.takesCalls() ||
      !config::canHandOff(decoder.engine()) || &decoder == &need.prefill ||
      std::ranges::count(need.failed_at, decoder.id()) > 0) {
    return false;
  }
  const std::string& model = upstreamModel(need.route, need.request);
  const bool are_known =
      decoder.engine() != EngineKind::Auto && need.prefill.engine() != EngineKind::Auto;
  const bool speak_alike =
      (decoder.engine() == EngineKind::Sglang) == (need.prefill.engine() == EngineKind::Sglang);
  return (speak_alike || !are_known) &&
         (decoder.lists(model) != false || need.prefill.lists(model) != true);
}

bool Decoders::hasOnly(const config::Route& route, Role role) const {
  return std::ranges::all_of(route.endpoints,
                             [&](EndpointId id) { return fleet_[id].role() == role; });
}

bool Decoders::exist(const Need& need) const {
  return std::ranges::any_of(need.route.endpoints,
                             [&](EndpointId id) { return suits(fleet_[id], need); });
}

// One that is ejected is a last resort.
auto Decoders::readiness(const Need& need) const {
  const bool any_is_fit = std::ranges::any_of(need.route.endpoints, [&](EndpointId id) {
    return fleet_[id].isFit() && suits(fleet_[id], need);
  });
  return [this, &need, any_is_fit](EndpointId id) {
    const Endpoint& decoder = fleet_[id];
    return (decoder.isFit() || !any_is_fit) && decoder.hasSparePermit() && suits(decoder, need);
  };
}

bool Decoders::haveRoom(const Need& need) const {
  return std::ranges::any_of(need.route.endpoints, readiness(need));
}

Endpoint* Decoders::choose(const Need& need, uint64_t turn) const {
  const auto is_ready = readiness(need);
  Endpoint* best = nullptr;
  std::tuple<bool, size_t, uint64_t> best_rank;
  for (const EndpointId id : need.route.endpoints) {
    Endpoint& decoder = fleet_[id];
    const std::tuple rank(!is_ready(id), decoder.calls(), openHash({}, turn ^ decoder.salt()));
    if ((best == nullptr || rank < best_rank) && suits(decoder, need)) {
      best = &decoder;
      best_rank = rank;
    }
  }
  return best;
}

void Decoders::offerRoom() const {
  if (!fleet_.hasHadRoles()) {
    return;
  }
  std::vector<std::pair<const Call*, Endpoint*>> waiting;
  for (const EndpointId id : context_.crowded) {
    if (Endpoint& endpoint = fleet_[id]; endpoint.role() == Role::Prefill) {
      waiting.emplace_back(endpoint.queue().next(context_.now), &endpoint);
    }
  }
  std::ranges::sort(waiting, [](const auto& one, const auto& other) {
    return precedes(*one.first, *other.first);
  });
  for (const auto& [call, endpoint] : waiting) {
    endpoint->advance();
  }
}

} // namespace warmgate::router
