#pragma once

#include <optional>
#include <string>

#include "router/api/json_walker.h"
#include "router/api/scan.h"

namespace warmgate::router {

// Reads the members of a body that hold the prompt, into pieces.
class PromptReader {
public:
  using Value = JsonWalker::Value;

  PromptReader(Api api, JsonWalker& json, const Hasher& hasher, ScannedBody& out)
      : api_(api), json_(json), hasher_(hasher), out_(out) {}

  bool readMessages(Value value);
  // Anthropic's `system`, or the `instructions` of Responses.
  bool readPreamble(JsonWalker::Member& member);
  bool readInput(Value value);
  bool readCompletionPrompt(Value value);
  bool readTools(JsonWalker::Member& member);
  // Adds the member to a digest that does not depend on the members' order.
  bool digestMember(JsonWalker::Member& member, Hash& digest);
  // The form of that member which was digested, or nothing.
  std::string_view flattened() const { return flattened_; }
  // Calls that differ in `text` share nothing.
  void splitBy(std::string_view text);
  // Puts the tools and the preamble first, wherever they stood in the body.
  void finish();

private:
  // Bounds what a body of tiny messages can make us allocate.
  static constexpr size_t kMaxPieces = 65536;

  struct Digest {
    Hash hash;
    size_t bytes = 0;
  };

  bool readMessage(Value value);
  bool readLoneContent(Value value, MessageLayout layout, std::string_view role);
  void endMessage(MessageLayout layout, size_t first_piece);
  bool readContent(Value value);
  bool readPart(Value value);
  bool takeAsAttribution(const Piece& piece);
  bool readText(Value value, Piece& piece);
  bool readTokenIds(Value value);
  bool digestMember(JsonWalker::Member& member, Digest& digest);
  void addFlattened(Digest& digest) const;
  bool firstOfItsName(bool& seen, std::string_view key);
  bool giveUp(Value value);
  void add(Piece piece);
  void markLastPiece();
  void movePreambleFirst(size_t position);

  Api api_;
  JsonWalker& json_;
  const Hasher& hasher_;
  ScannedBody& out_;
  Digest tools_;
  Piece tools_piece_{.kind = Piece::Kind::Tools};
  std::optional<size_t> preamble_; // Its place among the messages, as they were read.
  size_t preamble_parts_ = 0;
  std::string flattened_;
};

} // namespace warmgate::router
