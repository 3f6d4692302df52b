#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>

#include "journal/records.h"

namespace warmgate::journal {

// Longer text is cut, which bounds the size of a record.
constexpr size_t kMaxTextBytes = 1024;

// The records that the writer makes itself.
struct RunOpened {
  std::string_view version;
};

struct RecordsDropped {
  uint64_t count = 0;
};

struct RunClosed {
  uint64_t rows_written = 0;
  uint64_t rows_dropped = 0;
};

// A record as a draft: one line of JSON, with its newline, stamped with the present time. It lacks
// the fields that depend on its place in the journal. The text lasts until this thread's next call.
std::string_view encode(const CallBegan& record);
std::string_view encode(const PrefixHeld& record);
std::string_view encode(const AttemptFailed& record);
std::string_view encode(const CallEnded& record);
std::string_view encode(const PrewarmBegan& record);
std::string_view encode(const PrewarmEnded& record);
std::string_view encode(const ConfigLoaded& record);
std::string_view encode(const EndpointChanged& record);
std::string_view encode(const RunOpened& record);
std::string_view encode(const RecordsDropped& record);
std::string_view encode(const RunClosed& record);

} // namespace warmgate::journal
