#include "journal/audit/show/session_sum.h"

#include <algorithm>

#include <fmt/core.h>

#include "config/base/units.h"
#include "journal/audit/counting.h"
#include "journal/audit/wording.h"
#include "journal/codes.h"
#include "journal/format/text.h"

namespace warmgate::journal {

void SessionSum::add(const ParsedRecord& call_ended) {
  const Field usage = call_ended["usage"];
  ++calls_;
  not_ok_ += call_ended["terminal"].text() != name(Terminal::Ok) ? 1 : 0;
  first_us_ =
      std::min(first_us_, amountOf(call_ended["arrival_ts_us"]).value_or(call_ended.timestamp()));
  last_us_ = std::max(last_us_, call_ended.timestamp());
  addTo(input_tokens_, amountOf(usage["input_tokens"]));
  addTo(output_tokens_, amountOf(usage["output_tokens"]));
  addTo(cache_read_tokens_, amountOf(usage["cache_read_tokens"]));
  if (!usage["input_tokens"]) {
    ++without_usage_;
  } else if (!usage["cache_read_tokens"] && !call_ended["implied_miss"].isTrue()) {
    ++without_hits_;
  }
  call_ended["waits_us"].forEach([this](std::string_view reason, Field waited) {
    const bool is_pause = reason == name(Code::SessionPaused);
    addTo(is_pause ? paused_us_ : other_waits_us_, amountOf(waited));
    if (is_pause) {
      ++paused_calls_;
      longest_pause_us_ = std::max(longest_pause_us_, amountOf(waited).value_or(0));
    }
  });
}

void SessionSum::write(JsonWriter& json) const {
  json.integer("calls", calls_);
  json.integer("calls_not_ok", not_ok_);
  json.integer("first_ts_us", first_us_);
  json.integer("last_ts_us", last_us_);
  json.integer("input_tokens", input_tokens_);
  json.integer("output_tokens", output_tokens_);
  json.integer("cache_read_tokens", cache_read_tokens_);
  json.integer("calls_without_usage", without_usage_);
  json.integer("calls_without_hits", without_hits_);
  json.integer("paused_calls", paused_calls_);
  json.integer("paused_us", paused_us_);
  json.integer("longest_pause_us", longest_pause_us_);
  json.integer("other_waits_us", other_waits_us_);
  json.text("summary", tell());
}

std::string SessionSum::tell() const {
  const auto time = [](int64_t micros) { return describeDuration(Duration(micros)); };
  std::string text =
      fmt::format("This session has ended {} in {}{}. They reported {} input tokens ({} from "
                  "cache) and {} output tokens{}{}.",
                  counted(calls_, "call"), time(std::max(last_us_, first_us_) - first_us_),
                  ifAny(", {} of them not ok", not_ok_), input_tokens_, cache_read_tokens_,
                  output_tokens_, ifAny("; {} had no usage", without_usage_),
                  ifAny("; {} did not say what was cached", without_hits_));
  if (paused_calls_ > 0) {
    text += fmt::format(" It was paused {}, for {} in all and at most {} at once.",
                        counted(paused_calls_, "time"), time(paused_us_), time(longest_pause_us_));
  }
  return other_waits_us_ > 0 ? fmt::format("{} Other waits took {}.", text, time(other_waits_us_))
                             : text;
}

} // namespace warmgate::journal
