#include "tools/sim/server/generation.h"

#include <algorithm>

namespace warmgate::sim {

Generation::Generation(Engine& engine, http::ServerStream& stream, std::unique_ptr<Reply> reply,
                       http::Headers headers, Fault fault)
    : engine_(engine), stream_(stream), reply_(std::move(reply)), headers_(std::move(headers)),
      fault_(fault) {}

Generation::~Generation() {
  engine_.cancel(job_);
}

bool Generation::start(Job job, bool streamed) {
  streamed_ = streamed;
  cached_at_prefill_ = job.cached_at_prefill;
  usage_ = {.prompt_tokens = job.prompt.size(), .output_tokens = job.output_tokens};
  fault_.after_tokens = std::min(fault_.after_tokens, std::max<size_t>(job.output_tokens, 1) - 1);
  const auto id = engine_.submit(std::move(job), *this);
  if (!id) {
    return false;
  }
  job_ = *id;
  headers_.add("content-type", streamed_ ? "text/event-stream" : "application/json");
  if (streamed_) {
    // Real engines may send these before any work is done, so they do not prove a prefill.
    stream_.sendHead(200, headers_, std::nullopt);
    if (const std::string events = reply_->openingEvents(); !events.empty()) {
      stream_.sendData(events);
    }
  }
  return true;
}

void Generation::onClientLeft() {
  stopped_ = true;
  engine_.abort(job_);
}

void Generation::onOutput(const Output& output) {
  usage_.cache = output.cache;
  usage_.cache.read = cached_at_prefill_.value_or(output.cache.read);
  if (on_prefilled) {
    std::exchange(on_prefilled, nullptr)(output.cache.read);
  }
  generated_ = output.last;
  if (usage_.output_tokens > 0) {
    tokens_.push_back(output.token);
  } else {
    strikeAt(0);
  }
  pump();
}

void Generation::pump() {
  while (!stopped_ && next_token_ < tokens_.size() && !stream_.congested()) {
    sendToken(next_token_++);
  }
  if (!stopped_ && generated_ && next_token_ == tokens_.size()) {
    sendEnd();
  }
}

void Generation::strikeAt(size_t index) {
  if (strikesAt(index, Fault::Kind::Error)) {
    sendError();
  } else if (strikesAt(index, Fault::Kind::Cut)) {
    cut();
  } else if (strikesAt(index, Fault::Kind::Hang)) {
    stop();
  }
}

void Generation::sendToken(size_t index) {
  strikeAt(index);
  if (!stopped_ && streamed_ && !strikesAt(index, Fault::Kind::Drop)) {
    stream_.sendData(reply_->tokenEvents(tokens_[index], usage_));
  }
}

void Generation::sendEnd() {
  stop();
  if (fault_.kind == Fault::Kind::Usage) {
    ++usage_.prompt_tokens;
    ++usage_.output_tokens;
  }
  if (streamed_) {
    stream_.sendData(reply_->closingEvents(tokens_, usage_));
    stream_.sendEnd();
    return;
  }
  if (fault_.kind == Fault::Kind::Drop && !tokens_.empty()) {
    tokens_.erase(tokens_.begin() + static_cast<ptrdiff_t>(fault_.after_tokens));
  }
  stream_.respond(200, headers_, reply_->withHandOff(reply_->wholeBody(tokens_, usage_)));
}

void Generation::sendError() {
  stop();
  const ApiError error{500, "a simulated failure during generation"};
  if (streamed_) {
    stream_.sendData(reply_->errorEvents(error));
    stream_.sendEnd();
  } else {
    stream_.respond(200, headers_, reply_->failureBody(error));
  }
}

void Generation::cut() {
  stop();
  if (!streamed_) {
    const std::string body = reply_->withHandOff(reply_->wholeBody(tokens_, usage_));
    stream_.sendHead(200, headers_, body.size());
    stream_.sendData(std::string_view(body).substr(0, body.size() / 2));
  }
  stream_.abort();
}

void Generation::stop() {
  stopped_ = true;
  engine_.cancel(job_);
}

bool Generation::strikesAt(size_t index, Fault::Kind kind) const {
  return fault_.kind == kind && fault_.after_tokens == index;
}

} // namespace warmgate::sim
