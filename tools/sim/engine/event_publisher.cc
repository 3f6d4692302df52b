#include "tools/sim/engine/event_publisher.h"

#include <cstring>

#include <endian.h>

#define MSGPACK_NO_BOOST
#include <msgpack/pack.hpp>
#include <msgpack/sbuffer.hpp>

namespace warmgate::sim {
namespace {

using Kind = CacheEvent::Kind;

constexpr size_t kKeptBatches = 10'000;
constexpr size_t kKeptBytes = 64 * kMiB;

std::string frameOf(uint64_t sequence) {
  const uint64_t big_endian = htobe64(sequence);
  return {reinterpret_cast<const char*>(&big_endian), sizeof big_endian};
}

// vLLM writes an event as a map. SGLang writes its values alone, and its hashes have a sign.
class BatchWriter {
public:
  BatchWriter(bool is_vllm, size_t block_tokens) : is_vllm_(is_vllm), block_tokens_(block_tokens) {}

  std::string write(std::span<const CacheEvent> events) {
    const std::chrono::duration<double> now = std::chrono::system_clock::now().time_since_epoch();
    out_.pack_array(3).pack_double(now.count()).pack_array(static_cast<uint32_t>(events.size()));
    for (const CacheEvent& event : events) {
      writeEvent(event);
    }
    out_.pack_int(0); // The data-parallel rank.
    return {buffer_.data(), buffer_.size()};
  }

private:
  void writeEvent(const CacheEvent& event) {
    if (event.kind == Kind::Cleared) {
      open("AllBlocksCleared", 1);
      return;
    }
    event.kind == Kind::Stored ? open("BlockStored", 7) : open("BlockRemoved", 3);
    field("block_hashes").pack_array(static_cast<uint32_t>(event.blocks.size()));
    for (const BlockHash block : event.blocks) {
      hash(block);
    }
    if (event.kind == Kind::Stored) {
      field("parent_block_hash");
      hash(event.parent);
      field("token_ids").pack_array(static_cast<uint32_t>(event.tokens.size()));
      for (const Token token : event.tokens) {
        out_.pack_uint32(token);
      }
      field("block_size").pack_uint64(block_tokens_);
      field("lora_id").pack_nil();
    }
    field("medium");
    text("GPU");
  }

  void open(std::string_view type, uint32_t fields) {
    is_vllm_ ? out_.pack_map(fields) : out_.pack_array(fields);
    field("type");
    text(type);
  }

  msgpack::packer<msgpack::sbuffer>& field(std::string_view key) {
    if (is_vllm_) {
      text(key);
    }
    return out_;
  }

  void text(std::string_view value) {
    const auto size = static_cast<uint32_t>(value.size());
    out_.pack_str(size).pack_str_body(value.data(), size);
  }

  void hash(std::optional<BlockHash> block) {
    if (!block) {
      out_.pack_nil();
    } else if (is_vllm_) {
      out_.pack_uint64(*block);
    } else {
      out_.pack_int64(static_cast<int64_t>(*block));
    }
  }

  bool is_vllm_;
  size_t block_tokens_;
  msgpack::sbuffer buffer_;
  msgpack::packer<msgpack::sbuffer> out_{buffer_};
};

} // namespace

EventPublisher::EventPublisher(net::EventLoop& loop, const Options& options)
    : address(options.kv_events), replay_address(options.kv_replay),
      is_vllm_(options.engine == EngineKind::Vllm), block_tokens_(options.block_tokens),
      publisher_(loop, net::ZmqSocket::Kind::Publisher),
      replayer_(loop, net::ZmqSocket::Kind::Router,
                [this](const auto& request) { replay(request); }) {}

Result<void> EventPublisher::bind() {
  const auto bind_to = [](net::ZmqSocket& socket, std::optional<config::HostPort>& at) {
    return at ? socket.bind(*at).map([&at](uint16_t port) { at->port = port; }) : Result<void>();
  };
  return bind_to(publisher_, address).and_then([&] { return bind_to(replayer_, replay_address); });
}

void EventPublisher::publish(std::span<const CacheEvent> events) {
  const std::string& payload =
      kept_.emplace_back(BatchWriter(is_vllm_, block_tokens_).write(events));
  kept_bytes_ += payload.size();
  publisher_.send({"", frameOf(next_sequence_++), payload});
  while (kept_.size() > (replay_address ? kKeptBatches : 0) || kept_bytes_ > kKeptBytes) {
    kept_bytes_ -= kept_.front().size();
    kept_.pop_front();
  }
}

void EventPublisher::replay(const net::ZmqSocket::Frames& request) {
  uint64_t from = 0;
  if (request.size() != 3 || request[2].size() != sizeof from) {
    return;
  }
  std::memcpy(&from, request[2].data(), sizeof from);
  const auto answer = [&](uint64_t sequence, std::string_view payload) {
    is_vllm_ ? replayer_.send({request[0], "", "", frameOf(sequence), payload})
             : replayer_.send({request[0], "", frameOf(sequence), payload});
  };
  const uint64_t first = next_sequence_ - kept_.size();
  for (uint64_t next = std::max(first, be64toh(from)); next < next_sequence_; ++next) {
    answer(next, kept_[next - first]);
  }
  answer(UINT64_MAX, "");
}

} // namespace warmgate::sim
