#pragma once

#include "router/protocol/scan/content_reader.h"
#include "router/protocol/scan/grant_reader.h"

namespace warmgate::router {

// Reads a prompt's outline: its preamble and its messages.
class PromptReader {
public:
  using Value = JsonWalker::Value;

  PromptReader(const Dialect& dialect, JsonWalker& json, const Hasher& hasher, Digester& digester,
               ContentReader& content, ScannedBody& out, ScanProgress& progress)
      : dialect_(dialect), json_(json), hasher_(hasher), digester_(digester), content_(content),
        out_(out), progress_(progress) {}

  bool readMessages(Value& value);
  // The list's first element stands in for the messages that are in the result already.
  bool resumeMessages(Value& value);
  // A checkpoint will be cut at the last message that ends within so many bytes of the body.
  void cutWithin(size_t bytes) { cut_within_ = bytes; }
  const Cut& cut() const { return cut_; }
  // Anthropic's `system`, or the `instructions` of Responses.
  bool readPreamble(JsonWalker::Member& member);
  bool readInput(Value& value);
  // Puts the tools and the preamble first, wherever they stood in the body.
  void finish();

private:
  bool readMessage(Value& value);
  bool readLoneContent(Value& value, MessageLayout layout, std::string_view role);
  void endMessage(MessageLayout layout, size_t first_piece);
  void movePreambleFirst(size_t position);

  const Dialect& dialect_;
  JsonWalker& json_;
  const Hasher& hasher_;
  Digester& digester_;
  ContentReader& content_;
  ScannedBody& out_;
  ScanProgress& progress_;
  size_t cut_within_ = 0;
  Cut cut_;
};

} // namespace warmgate::router
