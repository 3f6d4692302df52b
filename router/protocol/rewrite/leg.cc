#include "router/protocol/rewrite/leg.h"

#include <charconv>
#include <map>

#include <fmt/format.h>

#include "config/base/json_writer.h"
#include "router/protocol/dialect.h"
#include "router/protocol/known_keys.h"
#include "router/protocol/scan/body_scanner.h"

namespace warmgate::router {
namespace {

constexpr size_t kLargestBatch = 4096;
// The rooms of a batch count up from it, and must stay below 2^63.
constexpr uint64_t kRoomMask = (uint64_t{1} << 62U) - 1;
constexpr std::string_view kParams = "kv_transfer_params";
constexpr std::string_view kAsksForParams =
    R"("kv_transfer_params":{"do_remote_decode":true,"do_remote_prefill":false,)"
    R"("remote_engine_id":null,"remote_block_ids":null,"remote_host":null,"remote_port":null})";

struct Member {
  Span whole;
  Span value;
  size_t prompts = 0; // Its items that are not numbers.
};

struct Outline {
  size_t front = 0;
  std::map<std::string_view, Member> known; // By their keys in `kKnownKeys`.
};

Outline outlineOf(std::string_view object) {
  Outline outline;
  size_t last_end = 0;
  const auto read = [&](JsonWalker& json, JsonWalker::Member& found) {
    outline.front = last_end == 0 ? found.begin : outline.front;
    Member member{{found.begin}, {json.beginOf(found.value)}};
    const auto count = [&](JsonWalker::Value& item) {
      member.prompts += JsonWalker::is(item, JsonWalker::Type::number) ? 0 : 1;
      return json.skip(item);
    };
    const auto* known = findKey(found.key);
    const bool good = JsonWalker::is(found.value, JsonWalker::Type::array)
                          ? json.elements(found.value, count)
                          : json.skip(found.value);
    last_end = member.whole.end = member.value.end = json.lastEnd();
    if (known != nullptr) {
      outline.known.emplace(known->key, member);
    }
    return good;
  };
  ScannedBody scratch;
  ScanError failure;
  const bool good = walkWhole(object, "", scratch, failure, [&read](JsonWalker& json) {
    return json.rootMembers([&](JsonWalker::Member& member) { return read(json, member); });
  });
  return good ? outline : Outline();
}

// 0 for a request that is no batch.
size_t batchSize(const Outline& outline) {
  size_t size = 0;
  if (const auto prompt = outline.known.find("prompt"); prompt != outline.known.end()) {
    size = prompt->second.prompts;
  }
  return size <= kLargestBatch ? size : 0;
}

std::string roomMembers(const Leg& leg, size_t batch) {
  const auto each = [batch](const auto& text_at) {
    std::string text = text_at(0);
    for (size_t at = 1; at < batch; ++at) {
      text.append(",").append(text_at(at));
    }
    return batch > 0 ? fmt::format("[{}]", text) : text;
  };
  return fmt::format(R"("bootstrap_host":{},"bootstrap_port":{},"bootstrap_room":{})",
                     each([&](size_t) { return quoteJson(leg.bootstrap.host); }),
                     each([&](size_t) { return std::to_string(leg.bootstrap.port); }),
                     each([&](size_t at) { return std::to_string(leg.room + at); }));
}

std::string addedMembers(const Leg& leg, const Outline& outline) {
  if (leg.kind == Leg::Kind::Bootstrap) {
    // Without this, the decoder would work out the prefill's rank from the room.
    return roomMembers(leg, leg.api == Api::Completions ? batchSize(outline) : 0) +
           (leg.rank ? fmt::format(R"(,"disagg_prefill_dp_rank":{})", *leg.rank) : "");
  }
  if (leg.kind == Leg::Kind::Decode) {
    return fmt::format(R"("{}":{})", kParams, leg.params.empty() ? "null" : leg.params);
  }
  if (dialectOf(leg.api).has_items) {
    return fmt::format(R"("stream":false,"store":false,"max_output_tokens":1,{})", kAsksForParams);
  }
  const bool has_newer_limit = outline.known.contains("max_completion_tokens");
  return fmt::format(R"("stream":false,"max_tokens":1,{}{})",
                     has_newer_limit ? R"("max_completion_tokens":1,)" : "", kAsksForParams);
}

bool isDropped(const Leg& leg, std::string_view key) {
  const bool shapes_output = key.starts_with("stream") || key == "max_tokens" ||
                             key == "max_completion_tokens" || key == "min_tokens" ||
                             key == "max_output_tokens" ||
                             (key == "store" && dialectOf(leg.api).has_items);
  return key == kParams || key.starts_with("bootstrap_") ||
         (leg.rank && key == "disagg_prefill_dp_rank") ||
         (leg.kind == Leg::Kind::Prefill && shapes_output);
}

} // namespace

Leg Leg::first(Api api, const config::Endpoint& prefill, config::EngineKind engine,
               uint64_t entropy) {
  if (config::profileOf(engine).hand_off != config::HandOff::Bootstrap) {
    return {.api = api};
  }
  return {.kind = Kind::Bootstrap,
          .api = api,
          .bootstrap = {prefill.host(), prefill.bootstrap_port},
          .room = entropy & kRoomMask,
          .rank = prefill.rank};
}

Leg Leg::after(std::string prefill_reply) {
  const std::string_view reply = padForScan(prefill_reply);
  const Outline outline = outlineOf(reply);
  const auto found = outline.known.find(kParams);
  const std::string_view params = found != outline.known.end() ? found->second.value.in(reply) : "";
  return {.kind = Kind::Decode, .params = std::string(params.starts_with('{') ? params : "")};
}

LegEdits editsFor(const Leg& leg, std::string_view body) {
  const Outline outline = outlineOf(body);
  if (outline.known.empty()) {
    return {}; // There was no memory to parse it.
  }
  LegEdits edits{outline.front, addedMembers(leg, outline) + ","};
  for (const auto& [key, member] : outline.known) {
    if (isDropped(leg, key)) {
      edits.dropped.push_back(member.whole);
    }
  }
  return edits;
}

} // namespace warmgate::router
