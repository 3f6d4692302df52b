#include "router/protocol/rewrite/own_seals.h"

#include "router/prefix/json_text.h"
#include "router/protocol/reply.h"
#include "router/protocol/rewrite/turns.h"
#include "router/protocol/translate/seal.h"

namespace warmgate::router {
namespace {

// Reads a turn, or one of its blocks. `is_sealed` says whether the whole of it must go.
// NOLINTNEXTLINE(misc-no-recursion): the walker bounds the depth
bool readSealed(JsonWalker& json, JsonWalker::Value& value, std::vector<Span>& out,
                bool& is_sealed) {
  using Type = JsonWalker::Type;
  is_sealed = false;
  if (!JsonWalker::is(value, Type::object)) {
    return json.skip(value);
  }
  const size_t begin = json.beginOf(value);
  const size_t found_before = out.size();
  std::vector<Span> chat_members;
  bool has_own_details = false;
  // NOLINTNEXTLINE(misc-no-recursion)
  const bool good = json.members(value, [&](JsonWalker::Member& member) {
    if (member.key == "reasoning_content" || member.key == "reasoning_details") {
      const bool read = json.skip(member.value);
      const Span span = chat_members.emplace_back(Span{member.begin, json.lastEnd()});
      has_own_details = has_own_details || (read && member.key == "reasoning_details" &&
                                            mayHaveOwnSeals(span.in(json.body())));
      return read;
    }
    if (member.key == "content" && JsonWalker::is(member.value, Type::array)) {
      size_t others = 0;
      // NOLINTNEXTLINE(misc-no-recursion)
      const bool read = json.elements(member.value, [&](JsonWalker::Value& block) {
        bool is_ours = false;
        const bool is_good = readSealed(json, block, out, is_ours);
        others += is_ours ? 0 : 1;
        return is_good;
      });
      is_sealed = is_sealed || (others == 0 && out.size() > found_before);
      return read;
    }
    if ((member.key != "signature" && member.key != "encrypted_content") ||
        !JsonWalker::is(member.value, Type::string)) {
      return json.skip(member.value);
    }
    std::string_view seal;
    const bool read = json.text(member.value, seal);
    is_sealed = is_sealed || seal.starts_with(translation::Seal::kMark);
    return read;
  });
  if (is_sealed) {
    out.resize(found_before);
    out.push_back({begin, json.lastEnd()});
  } else if (has_own_details) {
    out.insert(out.end(), chat_members.begin(), chat_members.end());
  }
  return good;
}

} // namespace

bool mayHaveOwnSeals(std::string_view body) {
  static const std::string kQuotedMark = std::string("\"").append(translation::Seal::kMark);
  return hasQuotedKey(body, kQuotedMark);
}

std::vector<Span> findOwnSeals(std::string_view body) {
  std::vector<Span> found;
  forEachTurn(body, [&found](JsonWalker& json, JsonWalker::Value& turn) {
    bool is_sealed = false;
    return readSealed(json, turn, found, is_sealed);
  });
  return found;
}

} // namespace warmgate::router
