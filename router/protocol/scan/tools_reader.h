#pragma once

#include "router/protocol/dialect.h"
#include "router/protocol/scan/body_scanner.h"
#include "router/protocol/scan/digester.h"

namespace warmgate::router {

// Reads a list of tools into the piece that leads a prompt, or recalls it from the memo.
class ToolsReader {
public:
  ToolsReader(const Dialect& dialect, JsonWalker& json, const Hasher& hasher, const MemoUse& memo,
              ScannedBody& out, Piece& tools)
      : dialect_(dialect), json_(json), hasher_(hasher), memo_(memo), out_(out), tools_(tools) {}

  bool read(JsonWalker::Member& member);

private:
  bool recall(size_t begin);
  void remember(size_t begin, size_t markers, bool has_server_tools);
  bool flatten(JsonWalker::Value& list, TextBuffer& flattened);

  const Dialect& dialect_;
  JsonWalker& json_;
  const Hasher& hasher_;
  const MemoUse& memo_;
  ScannedBody& out_;
  Piece& tools_;
};

} // namespace warmgate::router
