#include "router/lineages.h"

#include <algorithm>

namespace warmgate::router {

void Lineages::update(std::span<const std::shared_ptr<const config::Route>> routes) {
  latest_.clear();
  for (const auto& route : routes) {
    latest_.emplace(route->lineage, route);
  }
  latest_.erase(0);
}

void Lineages::follow(Call& call) const {
  const auto latest = latest_.find(call.route->lineage);
  if (latest == latest_.end() || latest->second == call.route || call.answered || call.pinned) {
    return;
  }
  call.route = latest->second;
  call.next_overflow = std::min(call.next_overflow, call.route->fallback.size());
  const std::optional<EndpointId> at = call.decision.endpoint;
  const bool is_stranded = at && fleet_[*at].isRetired();
  auto& routes = call.decision.later_routes;
  const bool has_lost_decoder = call.decision.decoder && fleet_[*call.decision.decoder].isRetired();
  if (!routes.empty() && !is_stranded && !has_lost_decoder && call.failed_at.empty() &&
      call.decision.holds.empty()) {
    routes.pop_back();
  }
  routes.push_back(call.route);
  const bool waits = call.stage == Call::Stage::Held || call.stage == Call::Stage::Queued;
  if (is_stranded && waits && std::ranges::count(context_.displacing, *at) == 0) {
    fleet_[*at].gate().releaseAll();
    context_.displacing.push_back(*at);
  }
}

} // namespace warmgate::router
