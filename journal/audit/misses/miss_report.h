#pragma once

#include <map>
#include <string>

#include "config/base/json_writer.h"
#include "journal/audit/misses/sizing.h"
#include "journal/audit/report/grouping.h"
#include "journal/audit/report/price_list.h"
#include "journal/reader/reader.h"

namespace warmgate::journal {

// Tokens that were computed, and what they cost beyond a hit.
struct Missed {
  void add(int64_t more_tokens, std::optional<Micros> price_of_each);
  // By money, and then by tokens.
  bool isDearerThan(const Missed& other) const {
    return std::pair(cost.value_or(0), tokens) > std::pair(other.cost.value_or(0), other.tokens);
  }

  int64_t calls = 0;
  int64_t tokens = 0;
  std::optional<Micros> cost; // Of those that have a price.
};

struct MissTally {
  Missed all;
  std::map<std::string, Missed, std::less<>> causes;
};

// The calls of one key and model whose prompts were edited in about the same place.
struct RecurringEdit {
  Missed missed;
  Edit edit; // The example's.
  std::string client_rid;
  std::string rid;
};

struct EditPlace {
  static constexpr int64_t kAnywhere = -1;

  auto operator<=>(const EditPlace&) const = default;

  std::string key;
  std::string model;
  Edit::Part part{};
  Edit::Kind kind{};
  int64_t message = 0;
  int64_t stretch = 0; // In KiB.
};

struct MissReport {
  struct Breakdown {
    Selection by;
    std::map<GroupName, MissTally> groups;
  };

  // With nothing to group by, it has a breakdown by key, one by model and one by session.
  explicit MissReport(Selection chosen);
  void add(const ParsedRecord& record);
  // An application that rewrites its history does so at another place each time, so the edits of
  // messages that did not recur are taken together, with the dearest as their example.
  std::map<EditPlace, RecurringEdit> recurringEdits() const;

  Selection selection;
  int64_t input_tokens = 0;
  int64_t believed_tokens = 0; // Of the missed, where the endpoint gave no count.
  MissTally total;
  std::vector<Breakdown> breakdowns;
  std::map<EditPlace, RecurringEdit> edits;
  SizingCurve curve;
  LifetimeBills bills;
  bool has_renewals = false; // Then the calls' ages say little of life without them.
  Flaws flaws;

private:
  void addCall(const ParsedRecord& call);
  void addEdit(const ParsedRecord& call, int64_t tokens, std::optional<Micros> price_of_each);

  PriceList prices_;
};

Result<MissReport> makeMissReport(const Paths& dirs, const Selection& selection);

// Each list has only its `top` dearest entries.
std::string describe(const MissReport& report, size_t top);
void write(JsonWriter& json, const MissReport& report, size_t top);

} // namespace warmgate::journal
