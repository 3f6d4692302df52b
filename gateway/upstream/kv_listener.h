#pragma once

#include <optional>

#include "gateway/net/zmq_socket.h"
#include "gateway/runtime/services.h"
#include "gateway/upstream/kv_events.h"

namespace warmgate::gateway {

// Follows one engine's KV events in their order, and tells the router what they mean. What it has
// missed is replayed, or else left to the router's estimates.
class KvListener {
public:
  KvListener(net::EventLoop& loop, Services& services, std::shared_ptr<const Host> host);

  bool serves(const Host& host) const {
    return host.settings.kv_events == host_->settings.kv_events;
  }

private:
  struct Message {
    uint64_t sequence = 0;
    KvBatch batch;
  };

  std::optional<Message> read(const net::ZmqSocket::Frames& frames);
  void onPublished(const net::ZmqSocket::Frames& frames);
  bool askForReplay(uint64_t from);
  void onReplayed(const net::ZmqSocket::Frames& frames);
  void endReplay();
  void hear(const Message& message);
  void startAfresh();
  void warn(std::string_view trouble);

  net::EventLoop& loop_;
  Services& services_;
  const std::shared_ptr<const Host> host_;
  KvEventCounts& counts_;
  net::ZmqSocket subscriber_;
  std::optional<net::ZmqSocket> replayer_;
  net::Event replay_over_;
  std::optional<Message> after_gap_;
  std::optional<uint64_t> last_published_;
  std::optional<uint64_t> next_; // The next sequence number expected.
  EvictionClock clock_;
  bool has_warned_ = false;
};

} // namespace warmgate::gateway
