// A prompt's outline: its messages, tools and settings.
#include "router/protocol/scan/prompt_reader.h"

#include <algorithm>

#include <fmt/core.h>

namespace warmgate::router {
namespace {

using Type = JsonWalker::Type;
using Speaker = MessageLayout::Speaker;

constexpr size_t kUsualMessages = 8;
constexpr size_t kUsualMessageBytes = 768;
constexpr size_t kMostReserved = 1024;

// An item of a Responses input has a type in place of a role.
Speaker speakerOf(std::string_view role, std::string_view type) {
  if (role == "system" || role == "developer") {
    return Speaker::System;
  }
  if (role == "tool" || type.ends_with("_output")) {
    return Speaker::Tool;
  }
  return role == "user" ? Speaker::User : Speaker::Assistant;
}

} // namespace

bool PromptReader::readMessages(Value& value) {
  if (!JsonWalker::is(value, Type::array)) {
    return giveUp(value);
  }
  const size_t likely =
      std::min(kUsualMessages + json_.body().size() / kUsualMessageBytes, kMostReserved);
  out_.pieces.reserve(2 * likely);
  out_.layout.messages.reserve(likely);
  return json_.elements(value, [this](Value& message) { return readMessage(message); });
}

bool PromptReader::resumeMessages(Value& value) {
  bool is_stand_in = true;
  return json_.elements(value, [&](Value& message) {
    return std::exchange(is_stand_in, false) ? json_.skip(message) : readMessage(message);
  });
}

bool PromptReader::readMessage(Value& value) {
  if (!JsonWalker::is(value, Type::object) || out_.pieces.size() >= kMaxPieces) {
    out_.readable = false;
    return api_ == Api::Responses ? GrantReader(json_, out_).readItem(value) : json_.skip(value);
  }
  MessageLayout layout{.whole = {json_.beginOf(value)}};
  // The role is rendered before the content, but may be written after it.
  const size_t start_piece = out_.pieces.size();
  add({.kind = Piece::Kind::MessageStart, .length = 1});
  Digest start;
  Digest tool_calls;
  std::string_view role;
  std::string_view type;
  bool has_role = false;
  bool has_type = false;
  bool has_content = false;
  ItemProbe item;
  const bool good = json_.members(value, [&](JsonWalker::Member& member) {
    if (api_ == Api::Responses) {
      item.see(member);
    }
    if (member.key == "content") {
      layout.content.begin = json_.beginOf(member.value);
      const bool read = firstOfItsName(has_content, member.key) && readContent(member.value);
      layout.content.end = json_.lastEnd();
      return read;
    }
    if (member.key == "role" && JsonWalker::is(member.value, Type::string)) {
      return firstOfItsName(has_role, member.key) && json_.text(member.value, role);
    }
    if (api_ == Api::Responses && member.key == "type" &&
        JsonWalker::is(member.value, Type::string)) {
      return firstOfItsName(has_type, member.key) && json_.text(member.value, type);
    }
    return digestMember(member, member.key == "tool_calls" ? tool_calls : start);
  });
  if (!good || (api_ == Api::Responses && !GrantReader(json_, out_).add(item))) {
    return false;
  }
  const std::string_view label = has_role ? role : type;
  Piece& first = out_.pieces[start_piece];
  first.digest = start.bytes == 0 ? hasher_.of(label) : extend(hasher_.of(label), start.hash);
  first.length += label.size() + start.bytes;
  if (!has_role && has_type && out_.pieces.size() == start_piece + 1) {
    first.kind = Piece::Kind::ToolCalls;
  }
  add({.kind = Piece::Kind::ToolCalls, .digest = tool_calls.hash, .length = tool_calls.bytes});
  layout.speaker = speakerOf(role, type);
  endMessage(layout, start_piece);
  if (json_.lastEnd() <= cut_within_) {
    cut_ = {json_.lastEnd(), out_.pieces.size(), out_.layout.messages.size(), json_.markersSeen()};
  }
  return true;
}

void PromptReader::endMessage(MessageLayout layout, size_t first_piece) {
  markLastPiece();
  const bool is_instructions =
      api_ == Api::Responses && progress_.preamble == out_.layout.messages.size();
  if (api_ != Api::Messages && (is_instructions || layout.speaker == Speaker::Assistant)) {
    for (size_t i = first_piece; i < out_.pieces.size(); ++i) {
      out_.pieces[i].markable = false;
    }
  }
  layout.whole.end = json_.lastEnd();
  out_.layout.messages.push_back(layout);
}

bool PromptReader::readPreamble(JsonWalker::Member& member) {
  if (JsonWalker::is(member.value, Type::null)) {
    return json_.skip(member.value);
  }
  progress_.preamble = out_.layout.messages.size();
  return readLoneContent(member.value, {.whole = {member.begin}, .speaker = Speaker::System},
                         "system");
}

bool PromptReader::readInput(Value& value) {
  if (!JsonWalker::is(value, Type::string)) {
    return readMessages(value);
  }
  out_.layout.bare_input = true;
  return readLoneContent(value, {.whole = {json_.beginOf(value)}, .speaker = Speaker::User},
                         "user");
}

// Content that stands for a whole message.
bool PromptReader::readLoneContent(Value& value, MessageLayout layout, std::string_view role) {
  const size_t first_piece = out_.pieces.size();
  add({.kind = Piece::Kind::MessageStart, .digest = hasher_.of(role), .length = 1 + role.size()});
  layout.content.begin = json_.beginOf(value);
  const bool good = readContent(value);
  layout.content.end = json_.lastEnd();
  endMessage(layout, first_piece);
  return good;
}

bool PromptReader::readTools(JsonWalker::Member& member) {
  flattened_.clear();
  if (!JsonWalker::is(member.value, Type::array)) {
    return json_.skip(member.value);
  }
  Piece& tools = progress_.tools;
  // A template renders a tool's keys in their order, so here the order counts.
  const bool good = json_.elements(member.value, [&](Value& tool) {
    const size_t begin = json_.beginOf(tool);
    const bool is_object = JsonWalker::is(tool, Type::object);
    const size_t length_before = flattened_.size();
    const size_t keys_before = json_.markerKeysSeen();
    const bool read = json_.flatten(tool, flattened_);
    const std::string_view flat = flattened().substr(length_before);
    tools.markable = api_ == Api::Messages && is_object && flat != "{}," &&
                     flat.find(R"("defer_loading":true)") == std::string_view::npos;
    tools.has_marker_key = json_.markerKeysSeen() > keys_before;
    tools.part = {begin, json_.lastEnd()};
    return read;
  });
  tools.marker = std::max(tools.marker, json_.takeMarker());
  if (flattened_.size() > 0) {
    Digest sum{tools.digest, tools.length};
    addFlattened(sum);
    tools.digest = sum.hash;
    tools.length = sum.bytes;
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
  flattened_.clear();
  if (member.isCacheMarker()) {
    return json_.readMarker(member);
  }
  if (JsonWalker::is(member.value, Type::null)) {
    return json_.skip(member.value);
  }
  flattened_.append(member.key, "\"");
  const bool good = json_.flatten(member.value, flattened_);
  addFlattened(digest);
  return good;
}

void PromptReader::addFlattened(Digest& digest) const {
  const Hash hash = hasher_.of(flattened());
  digest = {{digest.hash.low + hash.low, digest.hash.high + hash.high},
            digest.bytes + flattened_.size()};
}

void PromptReader::splitBy(std::string_view text) {
  Digest sum{out_.options};
  flattened_.clear();
  flattened_.append(text);
  addFlattened(sum);
  out_.options = sum.hash;
}

void PromptReader::finish() {
  const std::vector<MessageLayout>& messages = out_.layout.messages;
  if (!out_.readable || json_.sawBrokenEscape() || out_.pieces.empty()) {
    out_.readable = false;
    out_.pieces = {};
    return;
  }
  if (progress_.preamble) {
    movePreambleFirst(*progress_.preamble);
  }
  while (out_.system_messages < messages.size() &&
         messages[out_.system_messages].speaker == Speaker::System) {
    ++out_.system_messages;
  }
  if (progress_.tools.length > 0) {
    out_.pieces.insert(out_.pieces.begin(), progress_.tools);
  }
}

// It was read either before all the messages or after them.
void PromptReader::movePreambleFirst(size_t position) {
  out_.layout.has_preamble = true;
  if (position == 0) {
    return;
  }
  std::vector<Piece>& pieces = out_.pieces;
  std::ranges::rotate(pieces, std::ranges::find(pieces, position, &Piece::message));
  std::ranges::rotate(out_.layout.messages, std::prev(out_.layout.messages.end()));
  for (Piece& piece : pieces) {
    piece.message = piece.message == position ? 0 : piece.message + 1;
  }
}

// A message without content has nothing that a pre-warm could end with.
void PromptReader::markLastPiece() {
  const CacheControl marker = json_.takeMarker();
  if (!out_.pieces.empty() && out_.pieces.back().kind != Piece::Kind::MessageStart) {
    out_.pieces.back().marker = std::max(out_.pieces.back().marker, marker);
  }
}

bool PromptReader::firstOfItsName(bool& seen, std::string_view key) {
  return !std::exchange(seen, true) ||
         json_.reject(fmt::format(
             "`{}` appears twice in {}[{}]", key, api_ == Api::Responses ? "input" : "messages",
             out_.layout.messages.size() -
                 (progress_.preamble == 0U && !out_.layout.messages.empty() ? 1 : 0)));
}

// The endpoint may well understand it, so the call goes on, ungated.
bool PromptReader::giveUp(Value& value) {
  out_.readable = false;
  return json_.skip(value);
}

void PromptReader::add(const Piece& piece) {
  if (piece.length > 0) {
    out_.pieces.emplace_back(piece).message = out_.layout.messages.size();
  }
}

} // namespace warmgate::router
