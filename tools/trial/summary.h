#pragma once

#include <string>
#include <vector>

#include "config/base/json.h"
#include "tools/trial/agent_tally.h"
#include "tools/trial/options.h"
#include "tools/trial/tally.h"

namespace warmgate::trial {

// What the client used while it offered, warm-up included.
struct ClientUse {
  Duration cpu{};
  Duration wall{};
  size_t peak_bytes = 0;
  std::vector<std::string> network_limits;
};

struct Summary {
  std::string trial_id;
  Tally warmup;
  Tally measured;
  AgentTally agents;
  bool interrupted = false;
  ClientUse client;

  // Whether the server was given the whole schedule.
  bool valid() const {
    return !interrupted && warmup.sent() == warmup.offered && measured.sent() == measured.offered;
  }
  bool meets(const Slo& slo) const { return valid() && measured.attainment() >= slo.target(); }
  // The signs that the figures are the client's limit, and not the server's.
  std::vector<std::string> clientLimits(Duration max_lag) const;
};

// Offers and tokens.
Json countsJson(const Tally& tally);
// All that follows from the rows alone.
Json figuresJson(const Summary& summary, const Slo& slo);
Json summaryJson(const Summary& summary, const Options& options);
// A few lines for a person.
std::string summaryText(const Summary& summary, const Options& options);

} // namespace warmgate::trial
