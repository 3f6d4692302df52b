#include "gateway/upstream/engine_layout.h"

#include <algorithm>
#include <map>

#include "config/base/json_reader.h"
#include "config/base/text.h"

namespace warmgate::gateway {
namespace {

std::optional<uint16_t> portOf(std::optional<int64_t> number) {
  return number > 0 && number <= UINT16_MAX ? std::optional<uint16_t>(number) : std::nullopt;
}

std::optional<uint16_t> portIn(std::string_view address) {
  return address.starts_with("tcp://")
             ? portOf(config::parseNumber<int64_t>(address.substr(address.rfind(':') + 1)))
             : std::nullopt;
}

// A publisher listens only at such an address. To any other it connects.
bool isListening(std::string_view address) {
  return config::contains(address, "*") || config::contains(address, "::") ||
         config::contains(address, "0.0.0.0");
}

} // namespace

EngineLayout EngineLayout::parse(std::string_view json) {
  size_t replicas = 1;
  size_t attention_groups = 1;
  config::KvEvents base;
  std::map<size_t, config::KvEvents> by_rank;
  readJson(json, [&](const JsonField& field) {
    const auto count = [&] {
      return std::clamp<size_t>(field.count().value_or(1), 1, config::kMaxRanks);
    };
    const std::string_view top = field.path.substr(0, field.path.find('.'));
    const std::string_view inner = field.path.substr(top.size());
    if (field.path == "dp_size") {
      replicas = count();
    } else if (field.path == "attn_dp_size") {
      attention_groups = count();
    } else if (field.path == "kv_events.endpoint_port_base") {
      base.port = portOf(field.count()).value_or(0);
    } else if (field.path == "kv_events.replay_endpoint_port_base") {
      base.replay_port = portOf(field.count());
    } else if (const auto rank = config::parseNumber<size_t>(top);
               !rank || by_rank.size() > config::kMaxRanks) {
      return;
    } else if (inner == ".endpoint") {
      by_rank[*rank].port = isListening(field.text) ? portIn(field.text).value_or(0) : 0;
    } else if (inner == ".replay_endpoint") {
      by_rank[*rank].replay_port = portIn(field.text);
    }
  });
  EngineLayout layout{std::min(replicas * attention_groups, config::kMaxRanks)};
  for (size_t rank = 0; rank < layout.ranks && base.port != 0; ++rank) {
    layout.kv_events.push_back(base.atRank(rank));
  }
  for (const auto& [rank, events] : by_rank) {
    layout.kv_events.push_back(events);
  }
  return layout;
}

std::vector<config::Endpoint> EngineLayout::membersOf(const config::Endpoint& server) const {
  const size_t count = server.ranks.value_or(ranks);
  // The events hold prompts in the clear, so they come unasked only where calls travel that way.
  const bool finds_events = server.finds_kv_events && !server.url.https && !server.proxy &&
                            !server.metered && kv_events.size() == count;
  std::vector<config::Endpoint> members;
  for (size_t rank = 0; rank < count; ++rank) {
    config::Endpoint& member =
        members.emplace_back(count > 1 ? server.atRank(rank, count) : server);
    if (!member.kv_events && finds_events && kv_events[rank].port != 0) {
      member.kv_events = kv_events[rank];
    }
  }
  return members;
}

} // namespace warmgate::gateway
