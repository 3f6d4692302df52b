#pragma once

#include <string>

#include "config/base/json_writer.h"
#include "journal/reader/parsed_record.h"

namespace warmgate::journal {

// What the ended calls of one session add up to.
class SessionSum {
public:
  void add(const ParsedRecord& call_ended);

  bool empty() const { return calls_ == 0; }
  void write(JsonWriter& json) const;
  std::string tell() const;

private:
  int64_t calls_ = 0;
  int64_t not_ok_ = 0;
  int64_t first_us_ = INT64_MAX;
  int64_t last_us_ = 0;
  int64_t input_tokens_ = 0;
  int64_t output_tokens_ = 0;
  int64_t cache_read_tokens_ = 0;
  int64_t without_usage_ = 0;
  int64_t without_hits_ = 0; // They have usage, but did not say what was cached.
  int64_t paused_calls_ = 0;
  int64_t paused_us_ = 0;
  int64_t longest_pause_us_ = 0;
  int64_t other_waits_us_ = 0;
};

} // namespace warmgate::journal
