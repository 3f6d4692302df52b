#include "router/pool/pool.h"

namespace warmgate::router {

void Pool::setMembers(const Members& members) {
  members_.clear();
  fallbacks_.clear();
  ring_.clear();
  memory_ = {};
  for (const size_t position : route_.endpoints) {
    for (const Member& member : members[position]) {
      members_.push_back(member.id);
      ring_.emplace_back(saltOf(member.settings.name), member.id);
      if (member.settings.role != config::Role::Both && member.settings.discovers()) {
        discovered_roles.insert(member.settings.role);
      }
      discovers_ |= member.settings.discovers();
    }
  }
  all_ = sorted_ = members_;
  std::ranges::sort(sorted_);
  std::ranges::sort(ring_);
  for (const config::Fallback& declared : route_.fallback) {
    for (const Member& member : members[declared.endpoint]) {
      fallbacks_.push_back({member.id, declared.after, declared.model});
      all_.push_back(member.id);
    }
  }
}

const Pool::Fallback* Pool::fallback(EndpointId id) const {
  const auto found = std::ranges::find(fallbacks_, id, &Fallback::endpoint);
  return found != fallbacks_.end() ? &*found : nullptr;
}

std::string_view Pool::modelAt(EndpointId id) const {
  const Fallback* entry = fallback(id);
  return entry != nullptr && !entry->model.empty() ? entry->model : route_.upstream_model;
}

} // namespace warmgate::router
