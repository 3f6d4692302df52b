// A prompt's outline: its messages, and what leads them.
#include "router/protocol/scan/prompt_reader.h"

#include <algorithm>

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
    return content_.giveUp(value);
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
  if (!JsonWalker::is(value, Type::object) || out_.pieces.size() >= ContentReader::kMaxPieces) {
    out_.readable = false;
    return dialect_.has_items ? GrantReader(json_, out_).readItem(value) : json_.skip(value);
  }
  MessageLayout layout{.whole = {json_.beginOf(value)}};
  // The role is rendered before the content, but may be written after it.
  const size_t start_piece = out_.pieces.size();
  content_.add({.kind = Piece::Kind::MessageStart, .length = 1});
  Digest start;
  Digest tool_calls;
  std::string_view role;
  std::string_view type;
  bool has_role = false;
  bool has_type = false;
  bool has_content = false;
  ItemFields item;
  const bool good = json_.members(value, [&](JsonWalker::Member& member) {
    if (dialect_.has_items) {
      item.see(member);
    }
    if (member.key == "content") {
      layout.content.begin = json_.beginOf(member.value);
      const bool read =
          content_.firstOfItsName(has_content, member.key) && content_.readContent(member.value);
      layout.content.end = json_.lastEnd();
      return read;
    }
    if (member.key == "role" && JsonWalker::is(member.value, Type::string)) {
      return content_.firstOfItsName(has_role, member.key) && json_.text(member.value, role);
    }
    if (dialect_.has_items && member.key == "type" && JsonWalker::is(member.value, Type::string)) {
      return content_.firstOfItsName(has_type, member.key) && json_.text(member.value, type);
    }
    return digester_.addMember(member, member.key == "tool_calls" ? tool_calls : start);
  });
  if (!good || (dialect_.has_items && !GrantReader(json_, out_).add(item))) {
    return false;
  }
  const std::string_view label = has_role ? role : type;
  Piece& first = out_.pieces[start_piece];
  first.digest = start.bytes == 0 ? hasher_.of(label) : extend(hasher_.of(label), start.hash);
  first.length += label.size() + start.bytes;
  if (!has_role && has_type && out_.pieces.size() == start_piece + 1) {
    first.kind = Piece::Kind::ToolCalls;
  }
  content_.add(
      {.kind = Piece::Kind::ToolCalls, .digest = tool_calls.hash, .length = tool_calls.bytes});
  layout.speaker = speakerOf(role, type);
  endMessage(layout, start_piece);
  if (json_.lastEnd() <= cut_within_) {
    cut_ = {json_.lastEnd(), out_.pieces.size(), out_.layout.messages.size(), json_.markersSeen()};
  }
  return true;
}

void PromptReader::endMessage(MessageLayout layout, size_t first_piece) {
  content_.markLastPiece();
  const bool is_instructions =
      dialect_.has_items && progress_.preamble == out_.layout.messages.size();
  if (!dialect_.isAnthropic() && (is_instructions || layout.speaker == Speaker::Assistant)) {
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
  content_.add(
      {.kind = Piece::Kind::MessageStart, .digest = hasher_.of(role), .length = 1 + role.size()});
  layout.content.begin = json_.beginOf(value);
  const bool good = content_.readContent(value);
  layout.content.end = json_.lastEnd();
  endMessage(layout, first_piece);
  return good;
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

} // namespace warmgate::router
