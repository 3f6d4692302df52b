#include "router/protocol/translate/reply_translator.h"

#include <algorithm>

#include <fmt/format.h>

#include "config/base/text.h"
#include "router/protocol/endpoint_error.h"
#include "router/protocol/translate/tree.h"

namespace warmgate::router {
namespace {

using translation::Block;
using translation::ClientTool;
using translation::Stop;

bool isError(const Json& reply) {
  const std::string& type = reply["type"].text;
  const Json& error = reply["error"];
  return !error.items.empty() || (error.is(Json::Kind::String) && !error.text.empty()) ||
         type == "error" || type == "response.failed" || reply["object"].text == "error";
}

} // namespace

ReplyTranslator::ReplyTranslator(Options options)
    : options_(std::move(options)), reader_(translation::codecOf(options_.from).reply_reader()),
      writer_(translation::codecOf(options_.to)
                  .reply_writer({*options_.plan, options_.label, answer_})) {}

void ReplyTranslator::onEvent(std::string_view data, const Reply& reply) {
  if (has_ended_ || !fault().empty()) {
    return;
  }
  const bool is_last = config::trim(data) == "[DONE]";
  if (!is_last && !translation::readTree(data, event_)) {
    answer_.fail("an event of its stream is not JSON");
  } else if (!is_last && isError(event_)) {
    onError(data);
  } else if (is_last || reader_->readEvent(event_, answer_)) {
    onEnd(reply);
  } else if (options_.plan->streams) {
    advance();
  }
}

void ReplyTranslator::onBody(std::string_view body) {
  const bool is_json = translation::readTree(body, event_).has_value();
  if (is_json && isError(event_)) {
    onError(body);
  } else if (!is_json || !reader_->readBody(event_, answer_)) {
    answer_.fail("its reply is not one of its API");
  }
}

void ReplyTranslator::onError(std::string_view json) {
  has_ended_ = true;
  error_ = json;
  if (options_.plan->streams) {
    last_ = EndpointError::parse(200, json).asEvents(options_.to, eventCount());
  }
}

void ReplyTranslator::onEnd(const Reply& reply) {
  if (std::exchange(has_ended_, true) || !fault().empty()) {
    return;
  }
  if (reply.is_error) {
    onError(R"({"error":"the endpoint broke off its answer"})");
    return;
  }
  const journal::Usage& usage = reply.cost.usage;
  answer_.tokens = {usage.input_tokens.value_or(options_.estimated_input_tokens),
                    usage.cache_read_tokens, usage.cache_write_tokens, reply.outputTokens(),
                    answer_.tokens.reasoning};
  dropCutOffInput();
  answer_.finish();
  if (answer_.stop == Stop::End &&
      std::ranges::count(options_.plan->stops, answer_.stop_sequence) > 0) {
    answer_.stop = Stop::Sequence;
  }
  advance();
  if (fault().empty() && options_.plan->streams) {
    writer_->end();
  } else if (fault().empty()) {
    last_ = writer_->body();
  }
}

// A model may call a tool that it was not offered.
ClientTool ReplyTranslator::toolOf(const Block& call) const {
  const auto known = options_.plan->tools.find(call.name);
  return known != options_.plan->tools.end() ? known->second : ClientTool{.name = call.name};
}

// An agent would run a custom tool on whatever input it is given.
void ReplyTranslator::dropCutOffInput() {
  std::vector<Block>& blocks = answer_.blocks();
  if (answer_.stop != Stop::Length || blocks.size() <= next_block_ + (sent_bytes_ ? 1 : 0) ||
      blocks.back().kind != Block::Kind::Call || blocks.back().arguments.isComplete()) {
    return;
  }
  if (toolOf(blocks.back()).kind != ClientTool::Kind::Function) {
    blocks.pop_back();
  }
}

// An engine may interleave the arguments of parallel calls, so the later ones wait their turn.
bool ReplyTranslator::isWhole(size_t index) const {
  const Block& block = answer_.blocks()[index];
  if (block.is_closed || index + 1 == answer_.blocks().size()) {
    return block.is_closed;
  }
  return block.kind != Block::Kind::Call || block.arguments.isComplete();
}

bool ReplyTranslator::tryOpen(Block& block, bool is_whole) {
  if (block.kind != Block::Kind::Reasoning && block.is_blank && !is_whole) {
    return false;
  }
  if (block.kind != Block::Kind::Call) {
    return true;
  }
  if (block.name.empty()) {
    answer_.fail("a tool call in its answer has no name");
    return false;
  }
  block.tool = toolOf(block);
  // These can be rewritten only once they are whole.
  const bool lacks_object = options_.to == Api::Messages && !block.text.starts_with('{');
  if ((block.tool.kind != ClientTool::Kind::Function || lacks_object) && !is_whole) {
    return false;
  }
  if (block.tool.kind == ClientTool::Kind::Custom) {
    block.text = translation::inputOfArguments(block.text);
  } else if (block.is_blank || lacks_object) {
    block.text = translation::asObject(block.text);
  }
  if (block.id.empty()) {
    block.id = fmt::format("call_{}_{}", options_.label.id, next_block_);
  }
  return true;
}

void ReplyTranslator::advance() {
  const bool streams = options_.plan->streams;
  if (!has_begun_ && (has_ended_ || !answer_.blocks().empty())) {
    has_begun_ = true;
    answer_.model = answer_.model.empty() ? options_.plan->model : answer_.model;
    if (streams) {
      writer_->begin();
    }
  }
  for (; next_block_ < answer_.blocks().size() && fault().empty(); ++next_block_) {
    Block& block = answer_.blocks()[next_block_];
    const bool is_whole = isWhole(next_block_);
    if (!sent_bytes_ && !tryOpen(block, is_whole)) {
      return;
    }
    if (!streams) {
      continue;
    }
    if (!sent_bytes_) {
      writer_->open(block, next_block_);
    }
    if (const size_t sent = sent_bytes_.value_or(0); sent < block.text.size()) {
      writer_->add(block, next_block_, std::string_view(block.text).substr(sent));
    }
    sent_bytes_ = block.text.size();
    if (!is_whole) {
      return;
    }
    block.is_closed = true;
    sent_bytes_.reset();
    writer_->close(block, next_block_);
  }
}

} // namespace warmgate::router
