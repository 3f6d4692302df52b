#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>

#include "config/result.h"

namespace warmgate::journal {

struct Place {
  std::string file;
  uint64_t line = 0;
};

struct Fault {
  Place place;
  std::string cause;
};

// What a walk along the chain found. With a fault, the rest describes the records before it.
struct Verification {
  std::optional<Fault> fault; // The first sign that the journal was altered.
  uint64_t records = 0;
  uint64_t runs = 0;
  std::string head; // Hex SHA-256 of the last record.

  // These make a journal incomplete, not altered.
  uint64_t records_dropped = 0;
  uint64_t runs_cut_off = 0; // They were followed by another run without `run_closed`.
  bool last_run_open = false;
  std::optional<Place> torn_tail;
};

// Checks `seq` and `prev` over all files. Fails only if there is no journal to read.
Result<Verification> verify(const std::filesystem::path& dir);

// Lines for people, or one line of JSON.
std::string describe(const Verification& verification);
std::string toJson(const Verification& verification);

} // namespace warmgate::journal
