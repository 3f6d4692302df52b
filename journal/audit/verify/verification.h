#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace warmgate::journal {

struct Place {
  std::string file;
  uint64_t line = 0;
};

struct Fault {
  Place place;
  std::string cause;
};

struct RunSummary {
  enum class End : uint8_t { Open, Closed, HandedOver, CutOff };

  std::string id;
  std::string sync;
  int64_t first_ts_us = 0; // Of its first record that is still there.
  End end = End::Open;
  int64_t records = 0; // These two include what was in files that have been removed.
  int64_t dropped = 0;
  int64_t closed_as_crash = 0; // Calls and pre-warms, as is the next.
  int64_t unended = 0;
  int64_t torn_bytes = 0; // Set aside from its end.
};

// What a walk along a journal found. With a fault, the rest describes the records before it.
struct Verification {
  int64_t recordsDropped() const;
  // Whether every run closed cleanly, with no dropped or torn records.
  bool isComplete() const;
  // The same for all that a running gateway has written so far.
  bool isIntactSoFar() const;
  // "intact", "incomplete" or "altered".
  std::string_view verdict() const;

  std::string dir;
  std::optional<Fault> fault; // The first sign that the journal was altered.
  int64_t records = 0;
  int64_t first_seq = 0;              // Above 0 once retention has removed files.
  std::optional<int64_t> removal_seq; // Of the record that says so.
  std::string head;                   // Hex SHA-256 of the last record.
  std::optional<int64_t> given_head_seq;
  std::vector<RunSummary> runs;
  std::optional<Place> torn_tail;
  bool is_running = false; // A gateway was writing the folder.

  // None of these is a fault.
  std::optional<Place> first_crlf;
  std::optional<Place> first_bom;
  int64_t calls_across_clock_steps = 0;
};

// "FILE:LINE".
std::string describe(const Place& place);
// Lines for people, or one line of JSON.
std::string describe(const Verification& verification);
std::string toJson(const Verification& verification);

} // namespace warmgate::journal
