#include "gateway/cluster/message.h"

#include <algorithm>
#include <bit>
#include <cstring>
#include <span>

namespace warmgate::gateway {
namespace {

using router::BlockHash;
using router::Hash;
using router::PeerEvent;

static_assert(std::endian::native == std::endian::little);

// Numbers are LEB128 varints.
class Writer {
public:
  void number(uint64_t value) {
    for (; value >= 0x80; value >>= 7) {
      bytes_ += static_cast<char>(value | 0x80);
    }
    bytes_ += static_cast<char>(value);
  }
  void hash(const Hash& value) {
    bytes_.append(reinterpret_cast<const char*>(&value), sizeof value);
  }
  void text(std::string_view value) {
    number(value.size());
    bytes_ += value;
  }
  std::string take() { return std::move(bytes_); }

private:
  std::string bytes_;
};

// After malformed input, every read returns zero and `good` is false.
class Reader {
public:
  explicit Reader(std::string_view bytes) : rest_(bytes) {}

  uint64_t number(uint64_t most = UINT64_MAX) {
    uint64_t value = 0;
    for (int shift = 0; shift < 64 && !rest_.empty(); shift += 7) {
      const auto byte = static_cast<unsigned char>(take(1).front());
      value |= uint64_t{byte & 0x7fU} << shift;
      if (byte < 0x80) {
        return expect(value <= most) ? value : 0;
      }
    }
    expect(false);
    return 0;
  }
  // Reads a count of items. Each takes at least a byte, which bounds the count.
  size_t count() { return number(rest_.size()); }
  Hash hash() {
    Hash value;
    if (const std::string_view bytes = take(sizeof value); !bytes.empty()) {
      std::memcpy(&value, bytes.data(), sizeof value);
    }
    return value;
  }
  std::string_view take(size_t size) {
    const std::string_view bytes = expect(size <= rest_.size()) ? rest_.substr(0, size) : "";
    rest_.remove_prefix(bytes.size());
    return bytes;
  }
  bool expect(bool holds) {
    good_ = good_ && holds;
    rest_ = good_ ? rest_ : "";
    return good_;
  }
  bool good() const { return good_; }

private:
  std::string_view rest_;
  bool good_ = true;
};

void write(const PeerEvent& event, Writer& out) {
  out.number(static_cast<uint64_t>(event.kind));
  out.number(event.id);
  if (event.kind == PeerEvent::Kind::Ended) {
    out.number(static_cast<uint64_t>(event.ending));
    return;
  }
  for (const uint64_t value :
       {event.call, event.endpoint, static_cast<uint64_t>(event.role), event.yields_here,
        event.yields_elsewhere, event.breakpoints.size()}) {
    out.number(value);
  }
  for (const size_t position : event.breakpoints) {
    out.number(position);
  }
  const std::span<const BlockHash> all = event.prompt->blocks();
  const std::span<const BlockHash> blocks = all.first(std::min(all.size(), Message::kMaxBlocks));
  out.number(blocks.size());
  size_t end = 0;
  for (const BlockHash& block : blocks) {
    out.hash(block.hash);
    out.number(block.end - std::exchange(end, block.end));
  }
}

// One more than the count, or 0 for none.
std::optional<int64_t> readTokens(Reader& in) {
  const auto number = static_cast<int64_t>(in.number(INT64_MAX));
  return number > 0 ? std::optional(number - 1) : std::nullopt;
}

PeerEvent readEvent(Reader& in) {
  PeerEvent event{.kind = static_cast<PeerEvent::Kind>(
                      in.number(static_cast<uint64_t>(PeerEvent::Kind::Ended))),
                  .id = in.number()};
  if (event.kind == PeerEvent::Kind::Ended) {
    event.ending = static_cast<journal::Ending>(in.number(journal::kEndingCount - 1));
    return event;
  }
  event.call = in.number();
  event.endpoint = in.number();
  event.role =
      static_cast<PeerEvent::Role>(in.number(static_cast<uint64_t>(PeerEvent::Role::Warmer)));
  event.yields_here = in.number();
  event.yields_elsewhere = in.number();
  event.breakpoints.resize(in.count());
  for (size_t& position : event.breakpoints) {
    position = in.number();
  }
  std::vector<BlockHash> blocks(in.number(Message::kMaxBlocks));
  size_t end = 0;
  for (BlockHash& block : blocks) {
    block = {in.hash(), end += in.number(UINT32_MAX)};
  }
  in.expect(!blocks.empty());
  event.prompt = std::make_shared<const router::Fingerprint>(std::move(blocks));
  return event;
}

} // namespace

std::string Message::encode() const {
  Writer out;
  out.number(peer);
  out.text(run);
  out.number(sent_at.time_since_epoch().count());
  out.number(events.size());
  for (const PeerEvent& event : events) {
    write(event, out);
  }
  out.number(counts.size());
  for (const WarmerCount& count : counts) {
    out.number(count.id);
    out.number(count.input_tokens.value_or(-1) + 1);
    out.number(count.cached_tokens.value_or(-1) + 1);
  }
  out.number(questions.size());
  for (const Question& question : questions) {
    out.number(question.number);
    out.number(question.ids.size());
    for (const StoredId& id : question.ids) {
      out.hash(id);
    }
  }
  return out.take();
}

// What follows the known parts is left to later releases.
std::optional<Message> Message::decode(std::string_view bytes) {
  Reader in(bytes);
  Message message{.peer = in.number(),
                  .run = std::string(in.take(in.count())),
                  .sent_at = MonoTime(Duration(in.number(INT64_MAX)))};
  for (size_t left = in.count(); left > 0 && in.good(); --left) {
    message.events.push_back(readEvent(in));
  }
  for (size_t left = in.count(); left > 0 && in.good(); --left) {
    message.counts.push_back({in.number(), readTokens(in), readTokens(in)});
  }
  for (size_t left = in.count(); left > 0 && in.good(); --left) {
    Question& question = message.questions.emplace_back(Question{in.number()});
    for (size_t ids = in.count(); ids > 0 && in.good(); --ids) {
      question.ids.push_back(in.hash());
    }
  }
  return in.good() ? std::optional(std::move(message)) : std::nullopt;
}

} // namespace warmgate::gateway
