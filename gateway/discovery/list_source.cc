#include "gateway/discovery/list_source.h"

#include <algorithm>
#include <set>

#include <spdlog/spdlog.h>

#include "config/base/text.h"

namespace warmgate::gateway {

std::vector<config::Endpoint> ListSource::membersOf(const config::Endpoint& declared) const {
  std::vector<config::Endpoint> members;
  std::set<std::string> names;
  for (const Listed& each : listed_.value_or(std::vector<Listed>())) {
    const bool has_usual_port =
        each.address.port == 0 || each.address.port == declared.url.address.port;
    std::string name =
        declared.name + "@" + (has_usual_port ? each.address.host : each.address.text());
    if (names.insert(name).second) {
      config::Endpoint& member = members.emplace_back(declared);
      member.name = std::move(name);
      member.address = each.address.host;
      member.url.address.port = has_usual_port ? declared.url.address.port : each.address.port;
      member.role = each.role.value_or(declared.role);
      member.presence = each.presence;
    }
  }
  if (members.empty()) {
    config::Endpoint& vacant = members.emplace_back(declared);
    vacant.presence = config::Presence::Vacant;
    vacant.ranks = 1;
    vacant.kv_events.reset();
  }
  return members;
}

void ListSource::take(Result<std::vector<Listed>> list) {
  if (list && list->size() > kMaxListed) {
    list = fail(fmt::format("it has over {} engines", kMaxListed));
  }
  const std::string trouble =
      list ? "" : config::printable(fmt::format("cannot list {}: {}", name_, list.error()));
  if (std::exchange(trouble_, trouble) != trouble && !list) {
    spdlog::warn("{}; its endpoints stay as they are", trouble);
  }
  if (!list) {
    return;
  }
  // An address may be listed twice while it moves, and then the readiest entry counts.
  std::ranges::stable_sort(*list, {}, [](const Listed& each) {
    return std::tie(each.address.host, each.address.port, each.presence);
  });
  if (std::exchange(listed_, *list) != *list) {
    spdlog::info("{} has {} addresses", config::printable(name_), list->size());
    on_change_();
  }
}

} // namespace warmgate::gateway
