#pragma once

#include "router/protocol/dialect.h"
#include "router/protocol/scan/checkpoint.h"
#include "router/protocol/scan/digester.h"

namespace warmgate::router {

// Reads what one message holds into pieces: text, parts or token ids.
class ContentReader {
public:
  using Value = JsonWalker::Value;

  // Bounds what a body of tiny messages can make us allocate.
  static constexpr size_t kMaxPieces = 65536;

  ContentReader(const Dialect& dialect, JsonWalker& json, const Hasher& hasher, Digester& digester,
                ScannedBody& out, ScanProgress& progress)
      : dialect_(dialect), json_(json), hasher_(hasher), digester_(digester), out_(out),
        progress_(progress) {}

  bool readContent(Value& value);
  bool readCompletionPrompt(Value& value);
  // The endpoint may well understand the value, so the call goes on, ungated.
  bool giveUp(Value& value);
  // Rejects the body if the key appears twice in one message.
  bool firstOfItsName(bool& seen, std::string_view key);
  void add(const Piece& piece);
  void markLastPiece();

private:
  bool readPart(Value& value);
  bool takeAsAttribution(const Piece& piece);
  bool readText(Value& value, Piece& piece);
  bool readTokenIds(Value& value);

  const Dialect& dialect_;
  JsonWalker& json_;
  const Hasher& hasher_;
  Digester& digester_;
  ScannedBody& out_;
  ScanProgress& progress_;
};

} // namespace warmgate::router
