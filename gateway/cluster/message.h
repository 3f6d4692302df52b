#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "gateway/cluster/order.h"
#include "gateway/cluster/spend_exchange.h"
#include "gateway/tenant/owner.h"
#include "router/peer_event.h"

namespace warmgate::gateway {

// One entry of a cluster's streams. It has hashes, numbers and names, and no text of a prompt.
struct Message {
  // What a warmer's endpoint reported, for the savings of the calls that waited for it.
  struct WarmerCount {
    router::WarmerId id = 0;
    std::optional<int64_t> input_tokens;
    std::optional<int64_t> cached_tokens;
  };

  // Asks the others to publish these owners again. Each answers with the number alone.
  struct Question {
    uint64_t number = 0;
    std::vector<StoredId> ids;
  };

  // Longer prompts are cut to this many blocks: 4 MiB of text.
  static constexpr size_t kMaxBlocks = 8192;

  uint64_t peer = 0;
  std::string run;
  MonoTime sent_at; // By its peer's clock.
  std::vector<router::PeerEvent> events;
  std::vector<WarmerCount> counts;
  std::vector<Question> questions;
  std::vector<Order> orders;
  std::optional<SpendNews> spend; // Only in heartbeats.

  std::string encode() const;
  // Absent if it is malformed.
  static std::optional<Message> decode(std::string_view bytes);
};

} // namespace warmgate::gateway
