#include "router/protocol/translate/answer.h"

#include <algorithm>

namespace warmgate::router::translation {

void JsonProgress::feed(char c) {
  if (is_in_string_) {
    is_in_string_ = is_escaped_ || c != '"';
    is_escaped_ = !is_escaped_ && c == '\\';
    return;
  }
  is_in_string_ = c == '"';
  depth_ += c == '{' ? 1 : 0;
  has_closed_ = c == '}' && depth_ > 0 && --depth_ == 0;
}

bool Answer::makeRoom(size_t bytes) {
  bytes_ += bytes;
  if (bytes_ > kMaxBytes || blocks_.size() >= kMaxBlocks) {
    fail("its answer is too long to translate");
  }
  return fault_.empty();
}

// Engines put line ends between an answer's parts, and Anthropic refuses a blank block of text.
Block* Answer::openBlock(Block::Kind kind) {
  Block* last = blocks_.empty() ? nullptr : &blocks_.back();
  if (last != nullptr && last->kind == kind && kind != Block::Kind::Call && !last->is_closed) {
    return last;
  }
  if (last != nullptr && last->kind == Block::Kind::Text && last->is_blank) {
    blocks_.pop_back();
  }
  return &blocks_.emplace_back(Block{kind});
}

void Answer::addText(std::string_view text) {
  if (!text.empty() && makeRoom(text.size())) {
    Block* block = openBlock(Block::Kind::Text);
    block->text += text;
    block->is_blank = block->is_blank && isBlank(text);
  }
}

void Answer::addReasoning(std::string_view text, Seal::Kind seal) {
  if (!text.empty() && makeRoom(text.size())) {
    Block* block = openBlock(Block::Kind::Reasoning);
    block->text += text;
    block->seal.kind = seal;
  }
}

void Answer::sealReasoning(Seal seal) {
  if (!seal.value.empty() && makeRoom(seal.value.size())) {
    Block* block = openBlock(Block::Kind::Reasoning);
    block->seal = std::move(seal);
    block->is_closed = true;
  }
}

Block* Answer::findCall(std::string_view key) {
  const auto found = std::find_if(blocks_.rbegin(), blocks_.rend(), [key](const Block& block) {
    return block.kind == Block::Kind::Call && block.key == key;
  });
  return found != blocks_.rend() ? &*found : nullptr;
}

void Answer::addToCall(std::string_view key, std::string_view id, std::string_view name,
                       std::string_view arguments) {
  if ((id.empty() && name.empty() && arguments.empty()) ||
      !makeRoom(key.size() + id.size() + name.size() + arguments.size())) {
    return;
  }
  Block* call = findCall(key);
  // Some servers give every call the index 0, and some of those no id.
  if (call == nullptr || (!id.empty() && !call->id.empty() && id != call->id) ||
      (!name.empty() && call->arguments.isComplete() && arguments.starts_with('{'))) {
    call = openBlock(Block::Kind::Call);
    call->key = key;
  }
  // The client may know its id and its name from its first arguments on. Some servers repeat them.
  if (call->is_blank && !call->is_closed) {
    call->id = id.empty() ? call->id : id;
    call->name += name != call->name ? name : "";
  }
  for (const char c : arguments) {
    if ((call->is_blank || call->arguments.isComplete()) && isBlank({&c, 1})) {
      continue;
    }
    if (call->is_closed) {
      fail("a tool call's arguments went on after their end");
      return;
    }
    call->is_blank = false;
    // Models forget to escape line ends and tabs in a string.
    if (call->arguments.isInString() && (c == '\n' || c == '\t')) {
      call->text += c == '\n' ? "\\n" : "\\t";
    } else {
      call->text += c;
    }
    call->arguments.feed(c);
  }
}

void Answer::closeCall(std::string_view key, std::string_view arguments) {
  if (Block* call = findCall(key); call != nullptr && !call->is_closed) {
    if (call->is_blank) {
      addToCall(key, "", "", arguments);
    }
    call->is_closed = true;
  }
}

// Agents go by the stop reason, and engines often say `stop` after a call.
void Answer::finish() {
  if (blocks_.size() > 1 && blocks_.back().kind == Block::Kind::Text && blocks_.back().is_blank) {
    blocks_.pop_back();
  }
  for (Block& block : blocks_) {
    block.is_closed = true;
  }
  if (stop == Stop::End && std::ranges::count(blocks_, Block::Kind::Call, &Block::kind) > 0) {
    stop = Stop::ToolUse;
  }
}

} // namespace warmgate::router::translation
