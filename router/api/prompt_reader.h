#pragma once

#include <string>

#include "router/api/json_walker.h"
#include "router/api/scan.h"

namespace warmgate::router {

// Reads the members of an OpenAI body that hold the prompt, into pieces.
class PromptReader {
public:
  using Value = JsonWalker::Value;

  PromptReader(JsonWalker& json, const Hasher& hasher, ScannedBody& out)
      : json_(json), hasher_(hasher), out_(out) {}

  bool readMessages(Value value);
  bool readCompletionPrompt(Value value);
  bool readTools(JsonWalker::Member& member);
  // Adds the member to a digest that does not depend on the members' order.
  bool digestMember(JsonWalker::Member& member, Hash& digest);
  // Puts the tools first, wherever they stood in the body.
  void finish();

private:
  struct Digest {
    Hash hash;
    size_t bytes = 0;
  };

  bool readMessage(Value value);
  bool readContent(Value value);
  bool readPart(Value value);
  bool readText(Value value, Piece& piece);
  bool readTokenIds(Value value);
  bool digestMember(JsonWalker::Member& member, Digest& digest);
  void addFlattened(Digest& digest) const;
  bool firstOfItsName(bool& seen, std::string_view key);
  bool giveUp(Value value);
  void add(Piece piece);

  JsonWalker& json_;
  const Hasher& hasher_;
  ScannedBody& out_;
  Digest tools_;
  std::string flattened_;
};

} // namespace warmgate::router
