#pragma once

#include <memory>
#include <string>
#include <vector>

#include "config/base/lru_map.h"
#include "journal/audit/report/hit_counter.h"
#include "journal/audit/report/report.h"

namespace warmgate::journal {

// Adds one journal's records to a report.
class ReportBuilder {
public:
  explicit ReportBuilder(Report& report) : report_(report), selection_(report.selection) {}

  void add(const ParsedRecord& record);
  // Counts what has not ended.
  void finish();

private:
  struct Call {
    bool counts = false;
    std::shared_ptr<const PriceList> prices; // A call keeps the config that it began with.
    int64_t unknown_attempts = 0;            // They failed, and may have been billed.
  };

  struct Prewarm {
    bool counts = false;
    Tally* group = nullptr;
    std::shared_ptr<const PriceList> prices;
    std::string endpoint;
    std::string model;
    bool ended = false;
    std::optional<Cost> cost;
    bool was_turned_away = false;
    std::optional<Usage> estimated_usage;
  };

  Tally* tallyOf(GroupName group, const ParsedRecord& record);
  template <typename Update>
  void forEach(Tally* group, Update update);
  void beginCall(const ParsedRecord& record);
  void addFailedAttempt(const ParsedRecord& record);
  void endCall(const ParsedRecord& record);
  void beginPrewarm(const ParsedRecord& record);
  void continuePrewarm(const ParsedRecord& record, Field ending);
  void addCostOf(const Prewarm& prewarm);

  Report& report_;
  const Selection& selection_;
  std::shared_ptr<PriceList> prices_ = std::make_shared<PriceList>();
  ById<Call> calls_;
  ById<Prewarm> prewarms_;
  LruMap<std::string, Sender> recent_senders_; // A renewal comes after its sender has ended.
  HitCounter hits_;
};

} // namespace warmgate::journal
