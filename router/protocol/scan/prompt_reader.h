#pragma once

#include "router/protocol/scan/checkpoint.h"
#include "router/protocol/scan/grant_reader.h"
#include "router/protocol/scan/json_walker.h"
#include "router/protocol/scan/scan.h"

namespace warmgate::router {

// Reads the members of a body that hold the prompt, into pieces.
class PromptReader {
public:
  using Value = JsonWalker::Value;

  PromptReader(Api api, JsonWalker& json, const Hasher& hasher, ScannedBody& out,
               ScanProgress& progress)
      : api_(api), json_(json), hasher_(hasher), out_(out), progress_(progress) {}

  bool readMessages(Value& value);
  // The list's first element stands in for the messages that are in the result already.
  bool resumeMessages(Value& value);
  // Of the messages that end within so many bytes of the body, the last will make the cut.
  void cutWithin(size_t bytes) { cut_within_ = bytes; }
  const Cut& cut() const { return cut_; }
  // Anthropic's `system`, or the `instructions` of Responses.
  bool readPreamble(JsonWalker::Member& member);
  bool readInput(Value& value);
  bool readCompletionPrompt(Value& value);
  bool readTools(JsonWalker::Member& member);
  // Adds the member to a digest that does not depend on the members' order.
  bool digestMember(JsonWalker::Member& member, Hash& digest);
  // The form of that member which was digested, or nothing.
  std::string_view flattened() const { return flattened_.view(); }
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

  bool readMessage(Value& value);
  bool readLoneContent(Value& value, MessageLayout layout, std::string_view role);
  void endMessage(MessageLayout layout, size_t first_piece);
  bool readContent(Value& value);
  bool readPart(Value& value);
  bool takeAsAttribution(const Piece& piece);
  bool readText(Value& value, Piece& piece);
  bool readTokenIds(Value& value);
  bool digestMember(JsonWalker::Member& member, Digest& digest);
  void addFlattened(Digest& digest) const;
  bool firstOfItsName(bool& seen, std::string_view key);
  bool giveUp(Value& value);
  void add(const Piece& piece);
  void markLastPiece();
  void movePreambleFirst(size_t position);

  Api api_;
  JsonWalker& json_;
  const Hasher& hasher_;
  ScannedBody& out_;
  ScanProgress& progress_;
  TextBuffer flattened_;
  size_t cut_within_ = 0;
  Cut cut_;
};

} // namespace warmgate::router
