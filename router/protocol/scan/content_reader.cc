#include "router/protocol/scan/content_reader.h"

#include <algorithm>
#include <charconv>

#include <fmt/core.h>

#include "router/protocol/attribution.h"

namespace warmgate::router {
namespace {

using Type = JsonWalker::Type;

// The cost of a picture or a sound does not follow its size in base64.
constexpr size_t kMediaWeight = 2048;

bool isText(std::string_view type) {
  return type == "text" || type == "input_text" || type == "output_text";
}

Piece pieceOfType(std::string_view type, size_t bytes) {
  const auto has = [type](std::string_view word) { return type.find(word) != type.npos; };
  if (has("image") || has("audio") || has("video")) {
    return {.kind = Piece::Kind::Media, .length = kMediaWeight};
  }
  if (has("file") || has("document")) {
    return {.kind = Piece::Kind::Media, .length = std::max(bytes, kMediaWeight)};
  }
  return {.kind = Piece::Kind::Block, .length = bytes + 1};
}

} // namespace

bool ContentReader::readContent(Value& value) {
  if (JsonWalker::is(value, Type::string)) {
    Piece piece{.markable = dialect_.has_messages};
    const bool good = readText(value, piece);
    add(piece);
    return good;
  }
  if (JsonWalker::is(value, Type::array)) {
    return json_.elements(value, [this](Value& part) { return readPart(part); });
  }
  return JsonWalker::is(value, Type::null) ? json_.skip(value) : giveUp(value);
}

bool ContentReader::readPart(Value& value) {
  if (!JsonWalker::is(value, Type::object) || out_.pieces.size() >= kMaxPieces) {
    return giveUp(value);
  }
  const size_t begin = json_.beginOf(value);
  Piece piece;
  Digest rest;
  bool has_marker_key = false;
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
    has_marker_key = has_marker_key || member.isCacheMarker();
    return digester_.addMember(member, rest);
  });
  if (!isText(type)) {
    const Hash named = hasher_.chain(hasher_.of(type), hasher_.of(piece.text()));
    piece = pieceOfType(type, piece.length + rest.bytes);
    piece.digest = hasher_.chain(named, rest.hash);
  }
  piece.markable = has_type && !type.ends_with("thinking");
  piece.has_marker_key = has_marker_key;
  piece.part = {begin, json_.lastEnd()};
  if (!takeAsAttribution(piece)) {
    add(piece);
    markLastPiece();
  }
  return good;
}

// Coding agents lead their system text with one line that differs on each call.
bool ContentReader::takeAsAttribution(const Piece& piece) {
  if (progress_.preamble != out_.layout.messages.size()) {
    return false;
  }
  Span& attribution = out_.layout.attribution;
  if (++progress_.preamble_parts == 2 && !attribution.empty()) {
    attribution.end = piece.part.begin;
  }
  if (progress_.preamble_parts > 1 || !router::isAttribution(piece.text(), "\\n")) {
    return false;
  }
  attribution = piece.part;
  json_.takeMarker();
  return true;
}

bool ContentReader::readText(Value& value, Piece& piece) {
  const size_t begin = json_.beginOf(value);
  std::string_view text;
  const bool good = json_.text(value, text);
  piece.bytes = text.data();
  piece.length = text.size();
  piece.source = {begin + 1, json_.lastEnd() - 1};
  return good;
}

bool ContentReader::readCompletionPrompt(Value& value) {
  if (JsonWalker::is(value, Type::string)) {
    return readContent(value);
  }
  return JsonWalker::is(value, Type::array) ? readTokenIds(value) : giveUp(value);
}

// The list holds token ids, or else a batch of prompts. A batch of one is read as that prompt.
bool ContentReader::readTokenIds(Value& value) {
  std::string& ids = out_.store.emplace_front();
  const auto read_id = [&](Value& element) {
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
  const bool good = json_.elements(value, [&](Value& element) {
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
  out_.prompts = std::max<size_t>(prompts, 1);
  add({.kind = Piece::Kind::TokenIds, .bytes = ids.data(), .length = ids.size()});
  return good;
}

// A message without content has nothing that a pre-warm could end with.
void ContentReader::markLastPiece() {
  const CacheControl marker = json_.takeMarker();
  if (!out_.pieces.empty() && out_.pieces.back().kind != Piece::Kind::MessageStart) {
    out_.pieces.back().marker = std::max(out_.pieces.back().marker, marker);
  }
}

bool ContentReader::firstOfItsName(bool& seen, std::string_view key) {
  return !std::exchange(seen, true) ||
         json_.reject(
             fmt::format("`{}` appears twice in {}[{}]", key, dialect_.prompt_key,
                         out_.layout.messages.size() -
                             (progress_.preamble == 0U && !out_.layout.messages.empty() ? 1 : 0)));
}

bool ContentReader::giveUp(Value& value) {
  out_.readable = false;
  return json_.skip(value);
}

void ContentReader::add(const Piece& piece) {
  if (piece.length > 0) {
    out_.pieces.emplace_back(piece).message = out_.layout.messages.size();
  }
}

} // namespace warmgate::router
