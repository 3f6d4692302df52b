#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "journal/format/records.h"

namespace warmgate::journal {

// Longer text is cut, which bounds the size of a record.
constexpr size_t kMaxTextBytes = 1024;
// Further prices go in extra parts of `config_loaded`, so that no line is too long to read.
constexpr size_t kMaxPricesInRecord = 256;
constexpr size_t kMaxKeysInRecord = 256;

// What a file's first record says of the ledger.
struct LedgerHead {
  std::string_view id;
  size_t spend_records = 0; // So many follow, and together they have all of it.
};

// The calls and pre-warms that have begun and not ended. A file's first record counts them, so
// that a run after a crash knows how far back to read.
struct OpenWork {
  uint64_t count = 0;
  std::optional<int64_t> since_seq;
};

// The records that the writer makes itself.
struct RunOpened {
  std::string_view version;
  std::string_view sync;
  OpenWork open;
  uint64_t torn_bytes = 0; // Set aside from the end of the run before.
  bool took_over = false;  // The run before has not closed, and its open work goes on.
  LedgerHead ledger;
};

// The run's counts so far let it be verified when its earlier files have been removed.
struct FileOpened {
  uint64_t rows_written = 0;
  uint64_t rows_dropped = 0;
  OpenWork open;
  LedgerHead ledger;
};

struct FileRemoved {
  std::string_view file;
  int64_t first_seq = 0;
  int64_t next_seq = 0; // These two are the `seq` and `prev` that the journal then starts with.
  std::string_view last_hash;
};

struct RecordsDropped {
  uint64_t count = 0;
  std::string_view of_run; // If they were an earlier run's, which could not say so itself.
};

// Under `durable`, responses have stopped waiting for their endings, or wait again.
struct DurabilityChanged {
  std::string_view cause;                   // Empty if they wait again.
  std::optional<uint64_t> unsynced_endings; // Then, how many did not.
};

struct RunClosed {
  uint64_t rows_written = 0;
  uint64_t rows_dropped = 0;
};

// The `call_ended` of a call that a crash cut off.
struct CallCrashed {
  CallBegan began;
};

// The `prefix_held` of a call that a crash cut off after its pre-warm had ended, but before it
// recorded that pre-warm's cost.
struct HoldCrashed {
  CallIds ids;
  std::string_view endpoint;
  std::string_view warm_id;
};

size_t countParts(const ConfigLoaded& record);
size_t countParts(const SpendStated& record);

// A record as a draft: one line of JSON, with its newline, stamped with the present time. It lacks
// the fields that depend on its place in the journal. The text lasts until this thread's next call.
std::string_view encode(const CallBegan& record);
std::string_view encode(const PrefixHeld& record);
std::string_view encode(const AttemptFailed& record);
std::string_view encode(const CallEnded& record);
std::string_view encode(const Saving& record);
std::string_view encode(const DurabilityChanged& record);
std::string_view encode(const EndingWithheld& record);
std::string_view encode(const PrewarmBegan& record);
std::string_view encode(const PrewarmEnded& record);
std::string_view encode(const ConfigLoaded& record, size_t part = 0);
std::string_view encode(const EndpointChanged& record);
std::string_view encode(const SpendStated& record, size_t part);
std::string_view encode(const AdminAction& record);
std::string_view encode(const RunOpened& record);
std::string_view encode(const RecordsDropped& record);
std::string_view encode(const RunClosed& record);
std::string_view encode(const FileOpened& record);
std::string_view encode(const FileRemoved& record);
std::string_view encode(const CallCrashed& record);
std::string_view encode(const HoldCrashed& record);

// `draft` again, with the present time and `repeated: true`.
std::string repeatOf(std::string_view draft);

} // namespace warmgate::journal
