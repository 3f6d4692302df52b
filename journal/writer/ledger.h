#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>

#include "config/base/json.h"
#include "config/base/result.h"
#include "journal/format/layout.h"
#include "journal/format/records.h"

namespace warmgate::journal {

struct Posting {
  std::string key;
  Charge charge;

  // Absent if the record charges nothing.
  static std::optional<Posting> of(const Json& record);
};

// What each key has spent, as of some record of a journal. Each file starts with all of it, so it
// is rebuilt from the last file alone.
struct Ledger {
  struct Checkpoint {
    std::string drafts;
    size_t records = 0;
  };

  static Result<Ledger> recover(const Paths& files);

  void post(const Posting& posting) { own[posting.key].add(posting.charge); }
  // Takes in lines or drafts of any kind.
  void read(std::string_view lines);
  // It also forgets the windows that have ended.
  Checkpoint checkpoint();

  std::string id;      // It names this journal's spend in a cluster, through all of its runs.
  size_t gateways = 0; // None until it has heard a cluster.
  std::unordered_map<std::string, Spend> own;
  std::map<std::string, std::map<std::string, KeySpend>> peers; // By their ledger, and by key.
};

// Told of spend that this process has not charged: that of earlier runs.
using OnInherited = std::function<void(const Ledger&)>;

} // namespace warmgate::journal
