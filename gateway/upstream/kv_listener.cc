#include "gateway/upstream/kv_listener.h"

#include <cstring>

#include <endian.h>
#include <spdlog/spdlog.h>

#include "gateway/net/clock.h"

namespace warmgate::gateway {
namespace {

using net::ZmqSocket;

constexpr Duration kReplayLimit = std::chrono::seconds(2);
constexpr uint64_t kEndOfReplay = UINT64_MAX;

// The sequence number is the frame before the payload, and may follow a topic.
std::optional<uint64_t> sequenceIn(const ZmqSocket::Frames& frames) {
  uint64_t big_endian = 0;
  if (frames.size() < 2 || frames[frames.size() - 2].size() != sizeof big_endian) {
    return std::nullopt;
  }
  std::memcpy(&big_endian, frames[frames.size() - 2].data(), sizeof big_endian);
  return be64toh(big_endian);
}

} // namespace

KvListener::KvListener(net::EventLoop& loop, Services& services, std::shared_ptr<const Host> host)
    : loop_(loop), services_(services), host_(std::move(host)), counts_(host_->status->kv_events),
      subscriber_(loop, ZmqSocket::Kind::Subscriber,
                  [this](const ZmqSocket::Frames& frames) { onPublished(frames); }),
      replay_over_(loop, [this](short) { endReplay(); }) {
  const config::Endpoint& settings = host_->settings;
  if (const auto begun = subscriber_.connect({settings.host(), settings.kv_events->port}); !begun) {
    warn(begun.error());
  }
}

std::optional<KvListener::Message> KvListener::read(const ZmqSocket::Frames& frames) {
  const std::optional<uint64_t> sequence = sequenceIn(frames);
  auto batch = sequence ? KvBatch::decode(frames.back()) : fail("it has no sequence number");
  if (!batch) {
    ++counts_.unreadable;
    warn("a message cannot be read: " + batch.error());
    return std::nullopt;
  }
  return Message{*sequence, std::move(*batch)};
}

void KvListener::onPublished(const ZmqSocket::Frames& frames) {
  std::optional<Message> message = read(frames);
  if (!message) {
    startAfresh();
    return;
  }
  if (std::exchange(last_published_, message->sequence) >= message->sequence) {
    startAfresh(); // The engine has restarted. The health checker handles the rest.
  }
  clock_.synchronize(message->batch, net::now());
  if (next_ && message->sequence > *next_) {
    ++counts_.gaps;
    if (askForReplay(*next_)) {
      after_gap_ = std::move(message);
      return;
    }
  }
  hear(*message);
}

bool KvListener::askForReplay(uint64_t from) {
  const std::optional<uint16_t> port = host_->settings.kv_events->replay_port;
  if (!port) {
    return false;
  }
  replayer_.emplace(loop_, ZmqSocket::Kind::Dealer,
                    [this](const ZmqSocket::Frames& frames) { onReplayed(frames); });
  if (!replayer_->connect({host_->settings.host(), *port})) {
    return false;
  }
  const uint64_t big_endian = htobe64(from);
  replayer_->send({"", {reinterpret_cast<const char*>(&big_endian), sizeof big_endian}});
  subscriber_.setPaused(true);
  replay_over_.runAfter(kReplayLimit);
  return true;
}

void KvListener::onReplayed(const ZmqSocket::Frames& frames) {
  const std::optional<Message> message =
      sequenceIn(frames) != kEndOfReplay ? read(frames) : std::nullopt;
  if (message && message->sequence <= next_) {
    hear(*message);
  }
  if (!message || next_ >= after_gap_->sequence || message->sequence > next_) {
    replayer_->setPaused(true);
    replay_over_.runSoon();
  }
}

void KvListener::endReplay() {
  replay_over_.cancel();
  replayer_.reset();
  const Message message = std::move(*after_gap_);
  after_gap_.reset();
  counts_.replayed += next_ >= message.sequence ? 1 : 0;
  hear(message);
  subscriber_.setPaused(false);
}

void KvListener::hear(const Message& message) {
  if (message.sequence < next_) {
    return;
  }
  if (next_ && message.sequence > *next_) {
    startAfresh();
  }
  next_ = message.sequence + 1;
  if (const auto eviction = clock_.hear(message.batch, net::now())) {
    services_.router.with(&Router::onKvEviction, host_->id, *eviction);
  }
  ++counts_.batches;
}

// After lost events, the times of evicted blocks would otherwise be kept for ever.
void KvListener::startAfresh() {
  next_.reset();
  clock_ = {};
}

void KvListener::warn(std::string_view trouble) {
  if (!std::exchange(has_warned_, true)) {
    spdlog::warn("endpoint {}: KV events: {}", host_->settings.name, trouble);
  }
}

} // namespace warmgate::gateway
