#pragma once

#include <functional>
#include <memory>
#include <mutex>
#include <set>

#include "config/base/lru_map.h"
#include "gateway/http/message.h"
#include "router/events.h"

namespace warmgate::gateway {

// The body of a conversation's last turn, and what is needed to read it again. It has no
// credential.
struct LastTurn {
  std::shared_ptr<const char> bytes;
  size_t size = 0;
  size_t memory = 0;
  http::RequestHead head;
  router::Api api = router::Api::Chat;
  router::PrefixHint hint;
  router::Scope scope; // But for its model.
  std::string route;   // Its id.
  std::string key_name;
  std::string cache_salt;
  router::EndpointId endpoint = 0;
  MonoTime sent_at;
  bool has_come_back = false;
};

// The last turn of each live conversation, for warm drains. It is bounded and thread-safe.
class LastTurns {
public:
  using Turn = std::shared_ptr<const LastTurn>;

  void setCapacity(size_t bytes);
  void put(uint64_t conversation, Turn turn);
  // Drops those that are too old, or that are no longer wanted.
  void sweep(MonoTime now, const std::function<bool(const LastTurn&)>& is_wanted);
  // The conversation at this endpoint that is likeliest to come back soon, or null. It is added to
  // `taken`, and those in there are passed over.
  Turn takeNextAt(router::EndpointId endpoint, std::set<uint64_t>& taken) const;
  size_t bytes() const;

private:
  void fit();

  mutable std::mutex mutex_;
  LruMap<uint64_t, Turn> turns_;
  size_t capacity_ = 0;
  size_t bytes_ = 0;
};

} // namespace warmgate::gateway
