#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "config/base/units.h"

namespace warmgate::trial {

enum class Outcome : uint8_t {
  Completed,
  HttpError,
  InvalidStream,
  Timeout,
  TransportError,
  ClientScheduleMiss,
};

inline constexpr std::array<const char*, 6> kOutcomeNames = {
    "completed", "http_error",      "invalid_stream",
    "timeout",   "transport_error", "client_schedule_miss"};

inline std::string_view nameOf(Outcome outcome) {
  return kOutcomeNames[static_cast<size_t>(outcome)];
}

// The detail of a call that a signal ended.
constexpr std::string_view kInterrupted = "the trial was interrupted";

// What the server says that it did.
struct Usage {
  uint64_t prompt_tokens = 0;
  uint64_t output_tokens = 0;
  std::optional<uint64_t> cached_tokens;
};

// What became of one offer. Its times count from the start of the trial, warm-up included.
struct Record {
  bool warmup = false;
  size_t sequence = 0;
  std::string client_rid;
  Duration scheduled_start{};
  // When the client came to it, whether or not it was then sent.
  Duration actual_start{};
  Duration end{};
  Outcome outcome = Outcome::Completed;
  std::string detail;
  std::optional<int> status;
  std::optional<Usage> usage;
  std::optional<Duration> ttft;
  std::optional<double> tpot_s;
  size_t output_events = 0;
  // Of an agent's turn, as in its offer.
  size_t agent = 0;
  std::string session;
  bool ends_session = false;
  bool is_farewell = false;

  bool sent() const { return outcome != Outcome::ClientScheduleMiss; }
};

// One line of requests.jsonl or warmup.jsonl, with its newline.
std::string jsonLine(const Record& record);
Result<Record> parseRecord(std::string_view line);

} // namespace warmgate::trial
