#include "tools/trial/stream_check.h"

#include <fmt/core.h>

#include "config/base/json_build.h"
#include "config/base/text.h"
#include "tools/trial/chunk.h"

namespace warmgate::trial {

std::string_view nameOf(Accounting accounting) {
  return accounting == Accounting::Ids ? "ids" : "usage";
}

void StreamCheck::observe(std::string_view data, MonoTime now) {
  if (data.empty() || first_fault_) {
    return;
  }
  if (done_) {
    first_fault_ = "an event came after [DONE]";
  } else if (data == "[DONE]") {
    done_ = true;
  } else if (auto valid = read(data, now); !valid) {
    first_fault_ = std::move(valid.error());
  }
}

Result<void> StreamCheck::read(std::string_view data, MonoTime now) {
  const auto chunk = Chunk::read(data, secret_);
  if (!chunk) {
    return fail(chunk.error());
  }
  usage_ = chunk->usage ? chunk->usage : usage_;
  auto counted = chunk->hasOutput() ? countOutput(chunk->token_ids.size(), now) : Result<void>();
  if (const auto& reason = chunk->finish_reason) {
    finished_ = true;
    if (reason != "length") {
      return fail("the finish reason is " + config::quote(*reason) + ", not length");
    }
  }
  return counted;
}

Result<void> StreamCheck::countOutput(size_t ids, MonoTime now) {
  if (finished_) {
    return fail("output came after the finish reason");
  }
  if (accounting_ == Accounting::Ids && ids != 1) {
    return fail(fmt::format("an output event has {} token ids; try --accounting usage", ids));
  }
  ++output_events_;
  first_token_ = first_token_.value_or(now);
  last_token_ = now;
  return {};
}

std::optional<std::string> StreamCheck::fault() const {
  if (first_fault_) {
    return first_fault_;
  }
  if (!first_token_) {
    return "no output came";
  }
  if (!finished_) {
    return "no finish reason came";
  }
  if (!usage_) {
    return "no usage came";
  }
  if (!done_) {
    return "no [DONE] came";
  }
  const bool events_agree = accounting_ == Accounting::Ids ? output_events_ == asked_tokens_
                                                           : output_events_ <= asked_tokens_;
  if (!events_agree || usage_->output_tokens != asked_tokens_) {
    return fmt::format("{} tokens were asked for, {} events had output, and the usage says {}",
                       asked_tokens_, output_events_, usage_->output_tokens);
  }
  return std::nullopt;
}

std::optional<double> StreamCheck::secondsPerToken() const {
  if (!first_token_ || !usage_ || usage_->output_tokens < 2) {
    return std::nullopt;
  }
  return toSeconds(last_token_ - *first_token_) / static_cast<double>(usage_->output_tokens - 1);
}

} // namespace warmgate::trial
