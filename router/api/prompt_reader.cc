#include "router/api/prompt_reader.h"

#include <charconv>

#include <fmt/core.h>

namespace warmgate::router {
namespace {

using Type = JsonWalker::Type;

// Bounds what a body of tiny messages can make us allocate.
constexpr size_t kMaxPieces = 65536;
constexpr size_t kUsualMessages = 8;
// The cost of a picture or a sound does not follow its size in base64.
constexpr size_t kMediaWeight = 2048;

} // namespace

bool PromptReader::readMessages(Value value) {
  if (!JsonWalker::is(value, Type::array)) {
    return giveUp(value);
  }
  out_.pieces.reserve(2 * kUsualMessages);
  out_.layout.messages.reserve(kUsualMessages);
  return json_.elements(value, [this](Value message) { return readMessage(message); });
}

bool PromptReader::readMessage(Value value) {
  if (!JsonWalker::is(value, Type::object) || out_.pieces.size() >= kMaxPieces) {
    return giveUp(value);
  }
  MessageLayout layout{.whole = {json_.beginOf(value)}};
  // The role is rendered before the content, but may be written after it.
  const size_t start_piece = out_.pieces.size();
  add({.kind = Piece::Kind::MessageStart, .length = 1});
  Digest start;
  Digest tool_calls;
  std::string_view role;
  bool has_role = false;
  bool has_content = false;
  const bool good = json_.members(value, [&](JsonWalker::Member& member) {
    if (member.key == "content") {
      layout.content.begin = json_.beginOf(member.value);
      const bool read = firstOfItsName(has_content, member.key) && readContent(member.value);
      layout.content.end = json_.lastEnd();
      return read;
    }
    if (member.key == "role" && JsonWalker::is(member.value, Type::string)) {
      return firstOfItsName(has_role, member.key) && json_.text(member.value, role);
    }
    return digestMember(member, member.key == "tool_calls" ? tool_calls : start);
  });
  if (!good) {
    return false;
  }
  const Hash role_hash = hasher_.of(role);
  out_.pieces[start_piece].digest =
      start.bytes == 0 ? role_hash : hasher_.chain(role_hash, start.hash);
  out_.pieces[start_piece].length += role.size() + start.bytes;
  add({.kind = Piece::Kind::ToolCalls, .digest = tool_calls.hash, .length = tool_calls.bytes});
  if (out_.system_messages == out_.layout.messages.size() &&
      (role == "system" || role == "developer")) {
    ++out_.system_messages;
  }
  layout.whole.end = json_.lastEnd();
  layout.from_user = role == "user";
  out_.layout.messages.push_back(layout);
  return true;
}

bool PromptReader::readContent(Value value) {
  if (JsonWalker::is(value, Type::string)) {
    Piece piece;
    const bool good = readText(value, piece);
    add(piece);
    return good;
  }
  if (JsonWalker::is(value, Type::array)) {
    return json_.elements(value, [this](Value part) { return readPart(part); });
  }
  return JsonWalker::is(value, Type::null) ? json_.skip(value) : giveUp(value);
}

bool PromptReader::readPart(Value value) {
  if (!JsonWalker::is(value, Type::object) || out_.pieces.size() >= kMaxPieces) {
    return giveUp(value);
  }
  Piece piece;
  Digest rest;
  std::string_view type;
  bool has_type = false;
  bool has_text = false;
  const bool good = json_.members(value, [&](JsonWalker::Member& member) {
    const bool is_string = JsonWalker::is(member.value, Type::string);
    if (is_string && member.key == "text") {
      return firstOfItsName(has_text, member.key) && readText(member.value, piece);
    }
    if (is_string && member.key == "type") {
      return firstOfItsName(has_type, member.key) && json_.text(member.value, type);
    }
    return digestMember(member, rest);
  });
  if (type != "text") {
    const Hash named = hasher_.chain(hasher_.of(type), hasher_.of(piece.text));
    piece = {.kind = Piece::Kind::Media,
             .digest = hasher_.chain(named, rest.hash),
             .length = kMediaWeight};
  }
  piece.part_end = json_.lastEnd();
  add(piece);
  return good;
}

bool PromptReader::readText(Value value, Piece& piece) {
  const size_t begin = json_.beginOf(value);
  const bool good = json_.text(value, piece.text);
  piece.length = piece.text.size();
  piece.source = {begin + 1, json_.lastEnd() - 1};
  return good;
}

bool PromptReader::readCompletionPrompt(Value value) {
  if (JsonWalker::is(value, Type::string)) {
    return readContent(value);
  }
  return JsonWalker::is(value, Type::array) ? readTokenIds(value) : giveUp(value);
}

// The list holds token ids, or else a batch of prompts. A batch of one is read as that prompt.
bool PromptReader::readTokenIds(Value value) {
  std::string& ids = out_.store.emplace_front();
  const auto read_id = [&](Value element) {
    std::string_view token;
    if (!JsonWalker::is(element, Type::number)) {
      return giveUp(element);
    }
    const bool good = json_.literal(element, token);
    uint32_t id = 0;
    const auto [end, error] = std::from_chars(token.begin(), token.end(), id);
    out_.readable = out_.readable && error == std::errc() && end == token.end();
    ids.append(reinterpret_cast<const char*>(&id), kTokenIdBytes);
    return good;
  };
  size_t elements = 0;
  size_t prompts = 0;
  const bool good = json_.elements(value, [&](Value element) {
    const bool is_text = JsonWalker::is(element, Type::string);
    const bool is_prompt = is_text || JsonWalker::is(element, Type::array);
    prompts += is_prompt ? 1 : 0;
    if (++elements > 1 && prompts > 0) {
      return giveUp(element);
    }
    if (!is_prompt) {
      return read_id(element);
    }
    return is_text ? readContent(element) : json_.elements(element, read_id);
  });
  out_.several_sequences = out_.several_sequences || prompts > 1;
  add({.kind = Piece::Kind::TokenIds, .text = ids, .length = ids.size()});
  return good;
}

bool PromptReader::readTools(JsonWalker::Member& member) {
  if (!JsonWalker::is(member.value, Type::array)) {
    return json_.skip(member.value);
  }
  // A template renders a tool's keys in their order, so here the order counts.
  flattened_.clear();
  const bool good =
      json_.elements(member.value, [this](Value tool) { return json_.flatten(tool, flattened_); });
  if (!flattened_.empty()) {
    addFlattened(tools_);
  }
  return good;
}

bool PromptReader::digestMember(JsonWalker::Member& member, Hash& digest) {
  Digest sum{digest};
  const bool good = digestMember(member, sum);
  digest = sum.hash;
  return good;
}

bool PromptReader::digestMember(JsonWalker::Member& member, Digest& digest) {
  if (member.isCacheMarker() || JsonWalker::is(member.value, Type::null)) {
    return json_.skip(member.value);
  }
  const bool good = json_.flatten(member.value, flattened_.assign(member.key).append("\""));
  addFlattened(digest);
  return good;
}

void PromptReader::addFlattened(Digest& digest) const {
  const Hash hash = hasher_.of(flattened_);
  digest = {{digest.hash.low + hash.low, digest.hash.high + hash.high},
            digest.bytes + flattened_.size()};
}

void PromptReader::finish() {
  if (!out_.readable || json_.sawBrokenEscape() || out_.pieces.empty()) {
    out_.readable = false;
    out_.pieces = {};
  } else if (tools_.bytes > 0) {
    out_.pieces.insert(out_.pieces.begin(),
                       {.kind = Piece::Kind::Tools, .digest = tools_.hash, .length = tools_.bytes});
  }
}

bool PromptReader::firstOfItsName(bool& seen, std::string_view key) {
  return !std::exchange(seen, true) ||
         json_.reject(
             fmt::format("`{}` appears twice in messages[{}]", key, out_.layout.messages.size()));
}

// The endpoint may well understand it, so the call goes on, ungated.
bool PromptReader::giveUp(Value value) {
  out_.readable = false;
  return json_.skip(value);
}

void PromptReader::add(Piece piece) {
  if (piece.length > 0) {
    piece.message = out_.layout.messages.size();
    out_.pieces.push_back(piece);
  }
}

} // namespace warmgate::router
