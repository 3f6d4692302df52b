#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "gateway/call/stored_responses.h"
#include "router/cluster/notice.h"

namespace warmgate::gateway {

// One entry of a cluster's streams. It has hashes and numbers, and no text but the run's id.
struct Message {
  struct Stored {
    router::Hash id;
    StoredResponses::Holder holder;
  };

  // A longer prompt is told of only so far: 4 MiB of text.
  static constexpr size_t kMaxMarks = 8192;

  uint64_t speaker = 0;
  std::string run;
  MonoTime sent_at; // By its speaker's clock.
  std::vector<router::Notice> notices;
  std::vector<Stored> stored;

  std::string encode() const;
  // Absent if it is malformed.
  static std::optional<Message> decode(std::string_view bytes);
};

} // namespace warmgate::gateway
