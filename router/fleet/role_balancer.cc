#include "router/fleet/role_balancer.h"

#include <algorithm>
#include <cmath>

#include "router/fleet/split_model.h"

namespace warmgate::router {
namespace {

using namespace std::chrono_literals;
using config::Role;
using Closure = EndpointStatus::Closure;

constexpr Duration kReviewInterval = 250ms;
// Hysteresis: a move must gain clearly, for some time, and is not taken back at once.
constexpr double kLeastStrain = 0.85;
constexpr double kLeastGain = 0.85;
constexpr int kReviewsToMove = 4;
constexpr Duration kLeastTimeToReverse = 10s;
constexpr Duration kPauseAfterSilence = 1s;
constexpr Duration kPauseAfterRefusal = 1min;

bool mustBeTold(const Endpoint& endpoint) {
  return endpoint.status.profile().hand_off == config::HandOff::Bootstrap;
}

// The ranks of one such server could change only together.
bool isMovable(const Endpoint& endpoint) {
  const EndpointStatus& status = endpoint.status;
  return status.hasAutomaticRole() && status.isUp() && endpoint.isFit() &&
         status.profile().hand_off != config::HandOff::None &&
         !(mustBeTold(endpoint) && (status.settings().rank || status.role() == Role::Both));
}

std::string describe(const SplitModel::Projection& projected) {
  const auto time = [](double micros) {
    return describeDuration(Duration(std::llround(micros / 1000) * 1000));
  };
  return "TTFT " + time(projected.ttft) + " and TPOT " + time(projected.tpot);
}

} // namespace

void RoleBalancer::reviewSoon() {
  if (endpoints_.have_had_roles && !review_) {
    review_.emplace(timers_, Deadline{clock_.now, Deadline::Of::Roles});
  }
}

void RoleBalancer::review() {
  std::set<EndpointId> automatic;
  std::map<std::string, Trend> earlier = std::exchange(trends_, {});
  for (const std::shared_ptr<Pool>& pool : membership_.pools()) {
    std::vector<Endpoint*> members;
    bool has_its_own = false; // An engine of several routes goes by the first.
    for (const EndpointId id : pool->members()) {
      members.push_back(&endpoints_[id]);
      has_its_own |= members.back()->status.hasAutomaticRole() && automatic.insert(id).second;
    }
    if (!has_its_own) {
      continue;
    }
    trends_.insert(earlier.extract(pool->route().id()));
    for (Endpoint* member : members) {
      advanceSwitch(*member, members);
    }
    const bool is_switching = std::ranges::any_of(members, [](const Endpoint* each) {
      return each->is_switching || each->peers.sum().is_switching;
    });
    if (decides_ && !is_switching && !members.front()->status.isStopping() && !staff(members)) {
      balance(pool->route(), members);
    }
  }
  std::erase_if(switches_,
                [&automatic](const auto& entry) { return !automatic.contains(entry.first); });
  review_.reset();
  if (!automatic.empty()) {
    review_.emplace(timers_, Deadline{clock_.now + kReviewInterval, Deadline::Of::Roles});
  }
}

void RoleBalancer::advanceSwitch(Endpoint& endpoint, std::span<Endpoint* const> members) {
  if (!endpoint.status.isClosedBy(Closure::RoleSwitch)) {
    return;
  }
  Switch& pending = switches_[endpoint.id];
  if (pending.role && (!endpoint.status.isUp() || !decides_) && !pending.is_asked) {
    pending.role.reset();
    endpoint.is_switching = false;
    scheduler_.settle(endpoint);
  }
  const bool is_idle = endpoint.inFlight() + endpoint.peers.sum().running == 0;
  if (!pending.is_asked && pending.next_ask <= clock_.now && endpoint.status.isUp() &&
      !endpoint.peers.sum().is_switching && (is_idle || !pending.role)) {
    const auto decoder = std::ranges::find_if(members, [&endpoint](const Endpoint* each) {
      return each != &endpoint && each->isFit() && each->status.role() == Role::Decode;
    });
    pending.is_asked = true;
    outbox_.add(effect::SwitchRole{endpoint.id, pending.role,
                                   decoder != members.end() ? std::optional((*decoder)->id)
                                                            : std::nullopt});
  }
}

void RoleBalancer::onRoleKnown(Endpoint& endpoint, std::optional<Role> role) {
  const auto found = switches_.find(endpoint.id);
  if (found == switches_.end() || !endpoint.status.hasAutomaticRole()) {
    return;
  }
  const Switch asked = std::exchange(found->second, {.next_try = found->second.next_try});
  endpoint.is_switching = false;
  if (asked.role && role != asked.role) {
    found->second.next_try = clock_.now + kPauseAfterRefusal;
  }
  if (!role) {
    found->second.next_ask = clock_.now + kPauseAfterSilence;
    if (asked.next_ask == MonoTime::min()) {
      outbox_.add(effect::Advise{
          endpoint.id,
          "it gets no calls until its /model_info tells its role; does it need api_key_env?"});
    }
  } else {
    lifecycle_.moveToRole(endpoint, *role,
                          role == asked.role ? asked.cause
                                             : "the engine says that it has this role");
    lifecycle_.setClosed(endpoint, Closure::RoleSwitch, false);
  }
}

bool RoleBalancer::staff(std::span<Endpoint* const> members) {
  const auto count = [&members](const auto& counts) {
    return std::ranges::count_if(members, [&](const Endpoint* each) {
      return each->isFit() && each->status.isUp() && counts(each->status.role());
    });
  };
  const auto prefillers = [&] { return count([](Role role) { return role == Role::Prefill; }); };
  const auto all = count([](Role) { return true; });
  bool has_changed = false;
  for (Endpoint* member : members) {
    if (!isMovable(*member) || mustBeTold(*member) ||
        (member->status.role() == Role::Both) == (all == 1)) {
      continue;
    }
    has_changed = true;
    if (all == 1) {
      move(*member, Role::Both, "no other engine of its route is up");
    } else {
      move(*member, prefillers() < all / 2 ? Role::Prefill : Role::Decode, "it had no role yet");
    }
  }
  const Role lacking = prefillers() == 0 ? Role::Prefill : Role::Decode;
  if (Endpoint* spare = all > 1 && prefillers() % all == 0 ? spareFor(lacking, members) : nullptr) {
    move(*spare, lacking, "no engine of that role is up");
    return true;
  }
  return has_changed;
}

Endpoint* RoleBalancer::spareFor(Role role, std::span<Endpoint* const> members) const {
  Endpoint* best = nullptr;
  for (Endpoint* member : members) {
    const auto tried = switches_.find(member->id);
    if (isMovable(*member) && member->status.role() != role &&
        (tried == switches_.end() || tried->second.next_try <= clock_.now) &&
        (best == nullptr || member->callsOfAllGateways() < best->callsOfAllGateways())) {
      best = member;
    }
  }
  return best;
}

void RoleBalancer::balance(const config::Route& route, std::span<Endpoint* const> members) {
  const SplitModel model(route, members, clock_.now);
  const SplitModel::Projection present = model.with(0);
  const int direction = model.with(1).strain < model.with(-1).strain ? 1 : -1;
  const SplitModel::Projection moved = model.with(direction);
  Trend& trend = trends_[route.id()];
  const bool gains = present.strain > kLeastStrain && moved.strain < kLeastGain * present.strain;
  trend.reviews = !gains ? 0 : direction == trend.direction ? trend.reviews + 1 : 1;
  trend.direction = direction;
  const Role role = direction > 0 ? Role::Prefill : Role::Decode;
  const bool is_too_soon =
      direction != trend.last_direction && clock_.now < trend.moved_at + kLeastTimeToReverse;
  if (Endpoint* spare =
          trend.reviews >= kReviewsToMove && !is_too_soon ? spareFor(role, members) : nullptr) {
    trend = {.last_direction = direction, .moved_at = clock_.now};
    move(*spare, role,
         "projected " + describe(present) + " as it was, and " + describe(moved) +
             " with the move");
  }
}

void RoleBalancer::move(Endpoint& endpoint, Role role, std::string cause) {
  if (mustBeTold(endpoint)) {
    switches_[endpoint.id] = {role, std::move(cause)};
    endpoint.is_switching = true;
    lifecycle_.setClosed(endpoint, Closure::RoleSwitch, true);
  } else {
    lifecycle_.moveToRole(endpoint, role, std::move(cause));
  }
  outbox_.noteLoadOf(endpoint.id);
  scheduler_.settle(endpoint);
}

} // namespace warmgate::router
