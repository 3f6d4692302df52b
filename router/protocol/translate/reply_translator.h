#pragma once

#include "router/protocol/reply.h"
#include "router/protocol/translate/codec.h"

namespace warmgate::router {

// Turns an endpoint's successful reply into the client's API. Either side may be a stream or not.
class ReplyTranslator {
public:
  struct Options {
    Api from = Api::Chat;
    Api to = Api::Chat;
    std::shared_ptr<const translation::ReplyPlan> plan;
    translation::ReplyLabel label;
    int64_t estimated_input_tokens = 0; // Agents compact by the usage, so there must be some.
  };

  explicit ReplyTranslator(Options options);

  // `reply` has observed all that has come. `data` is not empty.
  void onEvent(std::string_view data, const Reply& reply);
  void onBody(std::string_view body);
  void onEnd(const Reply& reply);

  // What there is to send since this was last called: whole events, or the whole body.
  std::string take() { return writer_->takeEvents() + std::exchange(last_, {}); }
  // If it is not empty, nothing more will be written, and the call must fail with this cause.
  std::string_view fault() const { return answer_.fault(); }
  // The endpoint's error, in a reply whose status said that all was well. A stream ends with it.
  const std::optional<std::string>& error() const { return error_; }
  size_t eventCount() const { return writer_->eventCount(); }

private:
  void onError(std::string_view json);
  translation::ClientTool toolOf(const translation::Block& call) const;
  void dropCutOffInput();
  // Passes on as much of the answer as keeps one block open at a time.
  void advance();
  bool isWhole(size_t index) const;
  bool tryOpen(translation::Block& block, bool is_whole);

  const Options options_;
  translation::Answer answer_;
  const std::unique_ptr<translation::ReplyReader> reader_;
  const std::unique_ptr<translation::ReplyWriter> writer_;
  Json event_;
  std::string last_;
  std::optional<std::string> error_;
  size_t next_block_ = 0;
  std::optional<size_t> sent_bytes_; // Of that block, if it is open.
  bool has_begun_ = false;
  bool has_ended_ = false;
};

} // namespace warmgate::router
