#include "gateway/upstream/kv_events.h"

#include <algorithm>
#include <cmath>
#include <span>

#define MSGPACK_NO_BOOST
#include <msgpack/object.hpp>
#include <msgpack/unpack.hpp>

namespace warmgate::gateway {
namespace {

using Kind = KvBatch::Event::Kind;
using Value = msgpack::object;

constexpr size_t kMaxDepth = 16;
constexpr double kLatestSeconds = 1e11;
constexpr size_t kMaxBlocks = 131'072;
// A message that seems later than this shows that the engine's clock was set back.
constexpr Duration kLongestDelay = std::chrono::seconds(5);
constexpr size_t kSizeOfStored = 4;
constexpr size_t kMediumOfStored = 6;
constexpr size_t kMediumOfRemoved = 2;

std::string_view textOf(const Value& value) {
  return value.type == msgpack::type::STR ? std::string_view(value.via.str.ptr, value.via.str.size)
                                          : std::string_view();
}

std::span<const Value> itemsOf(const Value& value) {
  return value.type == msgpack::type::ARRAY ? std::span(value.via.array.ptr, value.via.array.size)
                                            : std::span<Value>();
}

uint64_t numberOf(const Value& value) {
  return value.type == msgpack::type::POSITIVE_INTEGER ? value.via.u64 : 0;
}

// Nil if the event lacks it.
Value fieldOf(const Value& event, std::string_view key, size_t place) {
  if (event.type != msgpack::type::MAP) {
    return place < itemsOf(event).size() ? itemsOf(event)[place] : Value();
  }
  for (const msgpack::object_kv& member : std::span(event.via.map.ptr, event.via.map.size)) {
    if (textOf(member.key) == key) {
      return member.val;
    }
  }
  return {};
}

std::optional<uint64_t> blockOf(const Value& hash) {
  switch (hash.type) {
  case msgpack::type::POSITIVE_INTEGER:
    return hash.via.u64;
  case msgpack::type::NEGATIVE_INTEGER:
    return static_cast<uint64_t>(hash.via.i64);
  case msgpack::type::BIN:
    return router::openHash({hash.via.bin.ptr, hash.via.bin.size});
  default:
    return std::nullopt;
  }
}

Result<void> addEvent(const Value& event, KvBatch& batch) {
  const std::string_view type = textOf(fieldOf(event, "type", 0));
  if (type.empty()) {
    return fail("an event has no type");
  }
  if (type == "AllBlocksCleared") {
    batch.events.push_back({Kind::Cleared});
  }
  const bool stores = type == "BlockStored";
  const std::string_view medium =
      textOf(fieldOf(event, "medium", stores ? kMediumOfStored : kMediumOfRemoved));
  if (!stores && type != "BlockRemoved") {
    return {};
  }
  if (!medium.empty() && medium != "GPU") {
    batch.has_other_tier = true;
    return {};
  }
  // A hybrid model frees its other layers' blocks out of turn.
  const std::string_view layers = textOf(fieldOf(event, "kv_cache_spec_kind", SIZE_MAX));
  if (!layers.empty() && !layers.ends_with("full_attention") && layers != "mla_attention") {
    return {};
  }
  const uint64_t group = numberOf(fieldOf(event, "group_idx", SIZE_MAX));
  auto& added = batch.events.emplace_back(KvBatch::Event{stores ? Kind::Stored : Kind::Removed});
  for (const Value& hash : itemsOf(fieldOf(event, "block_hashes", 1))) {
    const std::optional<uint64_t> block = blockOf(hash);
    if (!block) {
      return fail("a block's hash is neither an integer nor bytes");
    }
    added.blocks.push_back(*block + group);
  }
  added.block_tokens = stores ? numberOf(fieldOf(event, "block_size", kSizeOfStored)) : 0;
  return {};
}

} // namespace

Result<KvBatch> KvBatch::decode(std::string_view payload) {
  msgpack::object_handle parsed;
  try {
    const size_t most = payload.size();
    parsed = msgpack::unpack(payload.data(), most, nullptr, nullptr,
                             msgpack::unpack_limit(most, most, most, most, most, kMaxDepth));
  } catch (const std::exception& error) {
    return fail(std::string("it is not MessagePack: ") + error.what());
  }
  const std::span<const Value> parts = itemsOf(parsed.get());
  if (parts.size() < 2 || parts[0].type != msgpack::type::FLOAT64 ||
      !(std::abs(parts[0].via.f64) < kLatestSeconds) || parts[1].type != msgpack::type::ARRAY) {
    return fail("it is not a time and a list of events");
  }
  KvBatch batch{Duration(std::llround(parts[0].via.f64 * 1e6))};
  for (const Value& event : itemsOf(parts[1])) {
    if (const auto added = addEvent(event, batch); !added) {
      return fail(added.error());
    }
  }
  return batch;
}

void EvictionClock::synchronize(const KvBatch& batch, MonoTime now) {
  const MonoTime epoch = now - batch.engine_time;
  if (!engine_epoch_ || epoch < *engine_epoch_ || epoch > *engine_epoch_ + kLongestDelay) {
    engine_epoch_ = epoch;
  }
}

std::optional<router::KvEviction> EvictionClock::hear(const KvBatch& batch, MonoTime now) {
  const MonoTime at = engine_epoch_ ? std::min(*engine_epoch_ + batch.engine_time, now) : now;
  const router::KvEviction before{.evicted_until = evicted_until_};
  router::KvEviction eviction = before;
  // What leaves the GPU for another tier is still a hit.
  has_other_tier_ = has_other_tier_ || batch.has_other_tier;
  for (const KvBatch::Event& event : batch.events) {
    full_block_tokens_ = std::max(full_block_tokens_, event.block_tokens);
  }
  for (const KvBatch::Event& event : batch.events) {
    if (event.kind == Kind::Cleared) {
      stored_.clear();
      eviction = {.cleared = true};
    } else if (event.kind == Kind::Removed) {
      for (const uint64_t block : event.blocks) {
        // vLLM removes a partial block as it fills, which is no eviction.
        if (const auto entry = stored_.extract(block);
            entry && !has_other_tier_ && entry.mapped().block_tokens == full_block_tokens_) {
          eviction.evicted_until =
              std::max(eviction.evicted_until, std::optional(entry.mapped().at));
        }
      }
    } else if (!event.blocks.empty() && stored_.size() < kMaxBlocks) {
      // vLLM may hold two copies of a block, and the older goes first.
      stored_.try_emplace(event.blocks.back(), Stored{at, event.block_tokens});
    }
  }
  evicted_until_ = eviction.evicted_until;
  return eviction != before ? std::optional(eviction) : std::nullopt;
}

} // namespace warmgate::gateway
