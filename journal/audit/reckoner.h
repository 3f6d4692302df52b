#pragma once

#include <memory>
#include <string>
#include <vector>

#include "journal/audit/report.h"
#include "journal/audit/savings.h"

namespace warmgate::journal {

// Adds one journal's records to a report.
class Reckoner {
public:
  explicit Reckoner(Report& report) : report_(report), period_(report.options.period) {}

  void add(const ParsedRecord& record);
  // Counts what has not ended.
  void finish();

private:
  struct Hold {
    std::string endpoint;
    std::string warmer_id;
  };

  struct Call {
    bool counts = false;
    bool leads = false;
    std::shared_ptr<const PriceList> prices; // A call keeps the config that it began with.
    std::vector<Hold> holds;
  };

  struct Prewarm {
    bool counts = false;
    Tally* group = nullptr;
    std::optional<config::Prices> prices;
    bool ended = false;
    bool has_cost = false;
  };

  Tally* groupOf(const ParsedRecord& record);
  template <typename Update>
  void forEach(Tally* group, Update update);
  bool arrivedInPeriod(const ParsedRecord& record) const;
  void beginCall(const ParsedRecord& record);
  void addHold(const ParsedRecord& record);
  void endCall(const ParsedRecord& record);
  Prewarm openPrewarm(const ParsedRecord& record);
  void beginPrewarm(const ParsedRecord& record);
  void continuePrewarm(const ParsedRecord& record, Field ending);

  Report& report_;
  const Period period_;
  std::shared_ptr<PriceList> prices_ = std::make_shared<PriceList>();
  ById<Call> calls_;
  ById<Prewarm> prewarms_;
  Savings savings_;
};

} // namespace warmgate::journal
