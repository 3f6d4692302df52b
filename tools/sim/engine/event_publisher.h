#pragma once

#include <deque>
#include <span>

#include "gateway/net/zmq_socket.h"
#include "tools/sim/engine/block_cache.h"
#include "tools/sim/options.h"

namespace warmgate::sim {

// Publishes KV events in its engine's encoding, and replays the latest on request.
class EventPublisher {
public:
  EventPublisher(net::EventLoop& loop, const Options& options);

  // It fills in the ports that were left to the system.
  Result<void> bind();
  void publish(std::span<const CacheEvent> events);

  std::optional<config::HostPort> address;
  std::optional<config::HostPort> replay_address;

private:
  void replay(const net::ZmqSocket::Frames& request);

  const bool is_vllm_;
  const size_t block_tokens_;
  net::ZmqSocket publisher_;
  net::ZmqSocket replayer_;
  uint64_t next_sequence_ = 0;
  std::deque<std::string> kept_;
  size_t kept_bytes_ = 0;
};

} // namespace warmgate::sim
