#pragma once

#include <cstdint>
#include <vector>

#include "config/base/result.h"
#include "journal/audit/counting.h"
#include "journal/audit/verify/serial_set.h"
#include "journal/audit/verify/verification.h"

namespace warmgate::journal {

// Checks that a journal's records agree with each other: each call and pre-warm ends once, each
// pre-warm has one cost, and each run's counts are right. A record may be missing only where a
// counted drop, a crash or retention explains it.
class ConsistencyChecker {
public:
  // Fails with what is wrong with this record, given those before it.
  Result<void> enter(const ParsedRecord& record);
  void finish(Verification& verification);

private:
  struct Call {
    size_t run = 0;
    int64_t seq = 0;
    std::optional<int64_t> arrival_ts_us;
  };

  struct Prewarm {
    size_t run = 0;
    int64_t seq = 0;
    bool ended = false;
    bool has_cost = false;
    bool partly_removed = false; // What it lacks may have been in a removed file.
  };

  void openRun(const ParsedRecord& record);
  Result<void> checkCounts(const ParsedRecord& record) const;
  Result<void> closeRun();
  Result<void> countDrops(const ParsedRecord& record);
  Result<void> beginCall(const ParsedRecord& record);
  Result<void> continueCall(const ParsedRecord& record);
  Result<void> endCall(const ParsedRecord& record);
  Result<void> beginPrewarm(const ParsedRecord& record);
  Result<void> continuePrewarm(const ParsedRecord& record, bool ends);
  // Uses up one removed or dropped record to explain a missing beginning. False if none is left.
  bool excuseBeginning();

  std::vector<RunSummary> runs_;
  ById<Call> calls_;
  ById<Prewarm> prewarms_;
  SerialSet ended_calls_; // These two are the current run's.
  SerialSet settled_prewarms_;
  int64_t excused_ = 0; // Of the current run's drops, those that missing records have used.
  int64_t removed_beginnings_ = 0; // Of work that was open where the journal now starts.
  int64_t clock_steps_ = 0;
};

} // namespace warmgate::journal
