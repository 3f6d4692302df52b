#pragma once

#include <optional>
#include <string>
#include <vector>

#include "config/base/units.h"
#include "router/protocol/translate/conversation.h"

namespace warmgate::router::translation {

// Follows JSON as it comes, to tell when its outermost object has closed.
class JsonProgress {
public:
  void feed(char c);
  bool isInString() const { return is_in_string_ && !is_escaped_; }
  bool isComplete() const { return has_closed_; }

private:
  size_t depth_ = 0;
  bool is_in_string_ = false;
  bool is_escaped_ = false;
  bool has_closed_ = false;
};

struct Block {
  enum class Kind : uint8_t { Text, Reasoning, Call };

  Kind kind = Kind::Text;
  std::string text; // A call's arguments.
  Seal seal;
  std::string key; // By which the endpoint's events name a call.
  std::string id;
  std::string name;
  ClientTool tool; // Set once its name is whole.
  JsonProgress arguments;
  bool is_blank = true;
  bool is_closed = false; // The endpoint has said so, or the client has been told.

  bool isUnfinishedCall() const {
    return kind == Kind::Call && !is_blank && !arguments.isComplete();
  }
};

enum class Stop : uint8_t { End, Length, Sequence, ToolUse, Refusal };

struct TokenCounts {
  int64_t input = 0; // With those read from the cache, and those written to it.
  std::optional<int64_t> cache_read;
  std::optional<int64_t> cache_write;
  int64_t output = 0;
  std::optional<int64_t> reasoning;
};

// The neutral form of a reply, as far as it has come.
class Answer {
public:
  // The Responses API repeats a whole answer at its end, so it is kept, up to this size.
  static constexpr size_t kMaxBytes = 16 * kMiB;
  static constexpr size_t kMaxBlocks = 4096;

  void addText(std::string_view text);
  void addReasoning(std::string_view text, Seal::Kind seal = Seal::Kind::None);
  // Ends the reasoning that is under way, or adds one that has no text.
  void sealReasoning(Seal seal);
  // Any part but the key may be empty. A new id under a known key is another call.
  void addToCall(std::string_view key, std::string_view id, std::string_view name,
                 std::string_view arguments);
  // `arguments` count only if none have come before.
  void closeCall(std::string_view key, std::string_view arguments = {});
  // Nothing more will come.
  void finish();

  std::vector<Block>& blocks() { return blocks_; }
  const std::vector<Block>& blocks() const { return blocks_; }
  // Why it cannot be translated. Empty if it can.
  std::string_view fault() const { return fault_; }
  void fail(std::string_view literal) { fault_ = fault_.empty() ? literal : fault_; }

  std::string model;
  Stop stop = Stop::End;
  std::string stop_sequence;
  TokenCounts tokens;

private:
  Block* openBlock(Block::Kind kind);
  Block* findCall(std::string_view key);
  bool makeRoom(size_t bytes);

  std::vector<Block> blocks_;
  size_t bytes_ = 0;
  std::string_view fault_;
};

} // namespace warmgate::router::translation
