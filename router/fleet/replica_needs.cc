#include "router/fleet/replica_needs.h"

#include <cmath>

namespace warmgate::router {
namespace {

using config::Role;

constexpr double kPrefillShare = 0.6; // Past that, first tokens wait much longer.
constexpr double kUsableShare = 0.8;
constexpr double kBacklogMicros = 10e6; // To work off what waits.
constexpr Duration kIdleAfter = std::chrono::minutes(1);
constexpr Duration kLongestGap = std::chrono::minutes(5);
constexpr size_t kUsualPercent = 90;

// Each is in engines.
struct Demand {
  void add(const Endpoint& endpoint, MonoTime now);

  double ready = 0;
  double prefill = 0;
  double permits = 0;
  double memory = 0;
  double sessions = 0;
  size_t cache_bytes = 0;
  bool is_used = false;
};

void Demand::add(const Endpoint& endpoint, MonoTime now) {
  const config::Endpoint& settings = endpoint.status.settings();
  const LoadModel& load = endpoint.load;
  const double share = 1.0 / static_cast<double>(settings.of_ranks);
  const size_t calls = endpoint.callsOfAllGateways();
  ready += endpoint.isFit() && endpoint.status.isUp() ? share : 0;
  is_used = is_used || calls > 0;
  permits += share * static_cast<double>(calls) /
             (kUsableShare * static_cast<double>(settings.max_in_flight));
  // The speed of an engine that has never answered is a guess.
  if (load.latency().first_token.weight(now) > 0 || endpoint.rates.hasMeasuredPrefill()) {
    const double backlog =
        (static_cast<double>(load.waitingBytes()) + load.sentBytes()) * load.microsPerByte();
    prefill += share * (load.steadyPrefillShare() / kPrefillShare + backlog / kBacklogMicros);
  }
  if (const std::optional<KvReport>& kv = endpoint.status.report().kv;
      kv && endpoint.status.isUp()) {
    memory += share * kv->usage / kUsableShare;
  }
  if (const std::optional<size_t> capacity = endpoint.cache.capacity()) {
    const Duration gap = std::min(endpoint.turns.gapOf(kUsualPercent), kLongestGap);
    sessions += share * static_cast<double>(endpoint.cache.depthOf(now - gap)) /
                (kUsableShare * static_cast<double>(*capacity));
    cache_bytes = *capacity * settings.of_ranks;
  }
}

} // namespace

void addReplicaNeeds(const Pool& pool, const Endpoints& endpoints, size_t paused_bytes,
                     MonoTime now, std::vector<ReplicaNeed>& needs) {
  std::map<Role, Demand> by_role;
  for (const Role role : pool.discovered_roles) {
    by_role.try_emplace(role);
  }
  for (const EndpointId id : pool.members()) {
    if (const config::Endpoint& settings = endpoints[id].status.settings();
        !settings.isThirdParty()) {
      by_role[settings.role].add(endpoints[id], now);
    }
  }
  const bool is_called = pool.called_at > now - kIdleAfter;
  for (auto& [role, demand] : by_role) {
    if (role != Role::Decode && demand.cache_bytes > 0) {
      demand.sessions += static_cast<double>(paused_bytes) /
                         (kUsableShare * static_cast<double>(demand.cache_bytes));
    }
    const auto [engines, reason] =
        std::max<std::pair<double, std::string_view>>({{demand.prefill, "prefill"},
                                                       {demand.permits, "permits"},
                                                       {demand.memory, "memory"},
                                                       {demand.sessions, "sessions"}});
    const bool is_needed =
        is_called || demand.is_used || demand.prefill > 0.01 || demand.sessions > 0;
    needs.push_back({pool.route().id(), role, static_cast<size_t>(std::llround(demand.ready)),
                     is_needed ? std::max<size_t>(static_cast<size_t>(std::ceil(engines)), 1) : 0,
                     is_needed ? reason : ""});
  }
}

} // namespace warmgate::router
