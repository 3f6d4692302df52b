#include "tools/trial/stream_check.h"

#include <fmt/core.h>
#include <simdjson.h>

#include "config/text.h"
#include "tools/trial/json_fields.h"

namespace warmgate::trial {
namespace {

// So that a trial's sums cannot overflow.
constexpr uint64_t kMaxPromptTokens = UINT32_MAX;

Result<Usage> readUsage(simdjson::dom::object json) {
  Usage usage;
  if (json["prompt_tokens"].get(usage.prompt_tokens) != simdjson::SUCCESS ||
      json["completion_tokens"].get(usage.output_tokens) != simdjson::SUCCESS) {
    return fail("the usage lacks prompt_tokens or completion_tokens");
  }
  if (uint64_t cached = 0;
      json["prompt_tokens_details"]["cached_tokens"].get(cached) == simdjson::SUCCESS) {
    usage.cached_tokens = cached;
  }
  if (usage.prompt_tokens > kMaxPromptTokens || usage.cached_tokens > usage.prompt_tokens) {
    return fail("the usage has an impossible count of prompt or cached tokens");
  }
  return usage;
}

} // namespace

Result<Accounting> parseAccounting(std::string_view text) {
  for (const Accounting accounting : {Accounting::Ids, Accounting::Usage}) {
    if (text == nameOf(accounting)) {
      return accounting;
    }
  }
  return fail(config::quote(text) + " is neither ids nor usage");
}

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
  // Both keep their memory, so that an event allocates nothing.
  thread_local simdjson::dom::parser parser;
  thread_local std::string padded;
  padded.reserve(data.size() + simdjson::SIMDJSON_PADDING);
  padded.assign(data);
  simdjson::dom::object event;
  if (parser.parse(padded).get(event) != simdjson::SUCCESS) {
    return fail("an event is not a JSON object");
  }
  if (simdjson::dom::element error;
      event["error"].get(error) == simdjson::SUCCESS && !error.is_null()) {
    return fail("an error event: " + config::quote(simdjson::minify(error)));
  }
  if (simdjson::dom::object json; event["usage"].get(json) == simdjson::SUCCESS) {
    const auto usage = readUsage(json);
    if (!usage) {
      return fail(usage.error());
    }
    usage_ = *usage;
  }
  simdjson::dom::object choice;
  if (event["choices"].at(0).get(choice) != simdjson::SUCCESS) {
    return {};
  }
  std::string_view text;
  simdjson::dom::array ids;
  const bool has_text = choice["text"].get(text) == simdjson::SUCCESS && !text.empty();
  const bool has_ids = choice["token_ids"].get(ids) == simdjson::SUCCESS;
  auto counted = countOutput(has_text, has_ids ? ids.size() : 0, now);
  if (std::string_view reason; choice["finish_reason"].get(reason) == simdjson::SUCCESS) {
    finished_ = true;
    if (reason != "length") {
      return fail("the finish reason is " + config::quote(reason) + ", not length");
    }
  }
  return counted;
}

Result<void> StreamCheck::countOutput(bool has_text, size_t ids, MonoTime now) {
  if (!has_text && ids == 0) {
    return {};
  }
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
