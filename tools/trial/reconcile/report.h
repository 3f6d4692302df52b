#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "config/base/json.h"

namespace warmgate::trial {

// The result of checking a trial against the journals and the metrics.
struct Reconciliation {
  enum class Problem : uint8_t { NoRecord, SeveralRecords, NoOffer, Disagreement };

  struct Finding {
    std::string client_rid; // Empty if it is not about one call.
    std::string detail;
  };
  struct Findings {
    size_t count = 0;
    std::vector<Finding> listed; // The first kMostListed.
  };
  struct Classed {
    std::string client_rid;
    std::string terminal_class;
    bool warmup = false;
  };

  static constexpr size_t kMostListed = 1000;

  std::string trial_id;
  std::vector<Classed> offers; // Those that were sent.
  bool metrics_checked = false;
  std::array<Findings, 4> findings;

  void add(Problem problem, std::string client_rid, std::string detail);
  const Findings& of(Problem problem) const { return findings[static_cast<size_t>(problem)]; }
  size_t problems() const;
  // How many sent offers have each terminal class.
  std::map<std::string, size_t> classes(bool of_warmup) const;

  Json json() const;
  // One line of JSON for each sent offer, with its class.
  std::string offerLines() const;
  std::string text() const;
};

} // namespace warmgate::trial
