#include "journal/audit/verify/consistency_checker.h"

#include <algorithm>
#include <cmath>

#include <fmt/core.h>

#include "journal/format/text.h"

namespace warmgate::journal {
namespace {

using End = RunSummary::End;

tl::unexpected<std::string> faultOf(std::string_view what, std::string_view id,
                                    std::string_view cause) {
  return fail(fmt::format("{} {} {}", what, printable(id), cause));
}

constexpr std::string_view kNoBeginning = "has no beginning, and no counted drop explains that";
constexpr std::string_view kTooMany = "is one more open at once than can be checked";
constexpr double kClockStepUs = 1e6;

// Absent if any member is not a duration.
std::optional<int64_t> sumOf(Field durations) {
  int64_t sum = 0;
  bool sound = true;
  durations.forEach([&](std::string_view, Field member) {
    const std::optional<int64_t> amount = amountOf(member);
    sound = sound && amount;
    addTo(sum, amount);
  });
  return sound ? std::optional(sum) : std::nullopt;
}

Result<void> checkTpot(const ParsedRecord& ended, int64_t total_us) {
  const Field ttft = ended["ttft_us"];
  const std::optional<int64_t> ttft_us = amountOf(ttft);
  if (ttft && (!ttft_us || *ttft_us > total_us)) {
    return fail("ttft_us does not lie between 0 and total_us");
  }
  const int64_t tokens = ttft_us ? ended["usage"]["output_tokens"].integer().value_or(0) : 0;
  const Field tpot = ended["tpot_us"];
  if (tokens < 2) {
    return tpot ? fail("tpot_us stands without ttft_us and two output tokens") : Result<void>();
  }
  if (const int64_t due_us = (total_us - *ttft_us) / (tokens - 1); tpot.integer() != due_us) {
    return fail(
        fmt::format("tpot_us is not {}, as total_us, ttft_us and output_tokens give", due_us));
  }
  return {};
}

// No duration is negative or outlasts the call, the phases add up, and TPOT follows from the rest.
Result<void> checkTimes(const ParsedRecord& ended) {
  const std::optional<int64_t> total_us = amountOf(ended["total_us"]);
  if (!total_us) {
    return ended["reason"].text() == "crash" ? Result<void>() : fail("total_us is not a duration");
  }
  if (sumOf(ended["phases_us"]) != total_us) {
    return fail("phases_us are not durations that add up to total_us");
  }
  if (const auto waited_us = sumOf(ended["waits_us"]); !waited_us || *waited_us > *total_us) {
    return fail("waits_us are not durations that fit in total_us");
  }
  return checkTpot(ended, *total_us);
}

// Whether the call's two wall times disagree with its duration, as when the clock was set.
bool spansClockStep(const ParsedRecord& ended) {
  const auto arrival_us = ended["arrival_ts_us"].integer();
  const auto total_us = ended["total_us"].integer();
  return arrival_us && total_us &&
         std::abs(static_cast<double>(ended.timestamp()) - static_cast<double>(*arrival_us) -
                  static_cast<double>(*total_us)) > kClockStepUs;
}

} // namespace

Result<void> ConsistencyChecker::enter(const ParsedRecord& record) {
  const std::string_view kind = record.kind();
  if (kind == "run_opened" || runs_.empty()) {
    openRun(record);
  } else if (runs_.back().end == End::Closed || record.run() != runs_.back().id) {
    return fail(fmt::format("run {} is not open", printable(record.run())));
  }
  Result<void> checked;
  if (kind == "call_began") {
    checked = beginCall(record);
  } else if (kind == "call_ended") {
    checked = endCall(record);
  } else if (kind == "prefix_held" || kind == "attempt_failed") {
    checked = continueCall(record);
  } else if (kind == "prewarm_began") {
    checked = beginPrewarm(record);
  } else if (kind == "prewarm_ended") {
    checked = continuePrewarm(record, true);
  } else if (kind == "records_dropped") {
    checked = countDrops(record);
  } else if (kind == "file_opened") {
    checked = checkCounts(record);
  } else if (kind == "run_closed") {
    checked = checkCounts(record).and_then([this] { return closeRun(); });
  }
  addTo(runs_.back().records, 1);
  return checked;
}

void ConsistencyChecker::openRun(const ParsedRecord& record) {
  int64_t unused_drops = 0;
  if (runs_.empty()) {
    removed_beginnings_ = record.seq() > 0 ? amountOf(record["open"]).value_or(0) : 0;
  } else if (runs_.back().end == End::Open && record["took_over"]) {
    // The new run answers for the old one's open work.
    runs_.back().end = End::HandedOver;
    unused_drops = runs_.back().dropped - excused_;
    const auto pass_on = [this](auto& open) {
      for (auto& [id, work] : open) {
        work.run += work.run + 1 == runs_.size() ? 1 : 0;
      }
    };
    pass_on(calls_);
    pass_on(prewarms_);
  } else {
    runs_.back().end = runs_.back().end == End::Open ? End::CutOff : End::Closed;
    runs_.back().torn_bytes = amountOf(record["torn_bytes"]).value_or(0);
  }
  // A journal that starts in the middle of a run says what came before.
  const std::string id(record.run());
  runs_.push_back({.id = id,
                   .sync = std::string(record["sync"].text()),
                   .first_ts_us = record.timestamp(),
                   .records = amountOf(record["rows_written"]).value_or(0),
                   .dropped = amountOf(record["rows_dropped"]).value_or(0)});
  ended_calls_ = SerialSet(id + "-");
  settled_prewarms_ = SerialSet(id + "-w");
  excused_ = -unused_drops;
}

Result<void> ConsistencyChecker::checkCounts(const ParsedRecord& record) const {
  const RunSummary& run = runs_.back();
  if (record["rows_written"].integer() != run.records) {
    return fail(fmt::format("rows_written is not {}, the run's records so far", run.records));
  }
  if (record["rows_dropped"].integer() != run.dropped) {
    return fail(
        fmt::format("rows_dropped is not {}, the sum of the run's records_dropped", run.dropped));
  }
  return {};
}

Result<void> ConsistencyChecker::closeRun() {
  RunSummary& run = runs_.back();
  std::pair<int64_t, std::string> first{INT64_MAX, ""};
  const auto sweep = [&](auto& open, const auto& lack_of) {
    std::erase_if(open, [&](const auto& each) {
      const bool is_ours = each.second.run == runs_.size() - 1;
      if (const std::string lack = is_ours ? lack_of(each) : ""; !lack.empty()) {
        ++run.unended;
        first = std::min(first, {each.second.seq, lack});
      }
      return is_ours;
    });
  };
  sweep(calls_, [](const auto& call) { return "an ending for call " + printable(call.first); });
  sweep(prewarms_, [](const auto& each) {
    const std::string lack = each.second.ended ? "a `sent`" : "an ending";
    return each.second.partly_removed ? "" : lack + " for pre-warm " + printable(each.first);
  });
  if (run.unended > run.dropped - excused_) {
    return fail(fmt::format("the run closes without {} (seq {}), and no counted drop explains that",
                            first.second, first.first));
  }
  run.end = End::Closed;
  return {};
}

Result<void> ConsistencyChecker::countDrops(const ParsedRecord& record) {
  const std::optional<int64_t> count = amountOf(record["count"]);
  if (!count) {
    return fail("count is not a number of records");
  }
  const std::string_view id = record["of_run"] ? record["of_run"].text() : record.run();
  const auto run = std::find_if(runs_.rbegin(), runs_.rend(),
                                [id](const RunSummary& each) { return each.id == id; });
  if (run != runs_.rend()) { // If not, retention has removed all of it.
    addTo(run->dropped, count);
  }
  return {};
}

bool ConsistencyChecker::excuseBeginning() {
  if (removed_beginnings_ > 0) {
    --removed_beginnings_;
    return true;
  }
  return ++excused_ <= runs_.back().dropped;
}

Result<void> ConsistencyChecker::beginCall(const ParsedRecord& record) {
  const std::string_view rid = record["rid"].text();
  const Call call{runs_.size() - 1, record.seq(), record["arrival_ts_us"].integer()};
  if (ended_calls_.contains(rid) || !calls_.emplace(rid, call).second) {
    return faultOf("call", rid, "begins a second time");
  }
  return calls_.size() > kMaxFollowed ? faultOf("call", rid, kTooMany) : Result<void>();
}

Result<void> ConsistencyChecker::continueCall(const ParsedRecord& record) {
  const std::string_view rid = record["rid"].text();
  if (ended_calls_.contains(rid)) {
    return faultOf("call", rid, "has a record after its ending");
  }
  if (!calls_.contains(rid) && removed_beginnings_ == 0 && runs_.back().dropped == 0 &&
      excused_ == 0) {
    return faultOf("call", rid, kNoBeginning);
  }
  if (record["waited_us"].integer().value_or(0) < 0 ||
      record["took_us"].integer().value_or(0) < 0) {
    return faultOf("call", rid, "has a negative duration");
  }
  return record["sent"] ? continuePrewarm(record, false) : Result<void>();
}

Result<void> ConsistencyChecker::endCall(const ParsedRecord& record) {
  const std::string_view rid = record["rid"].text();
  if (const auto call = calls_.find(rid); call != calls_.end()) {
    if (record["arrival_ts_us"].integer() != call->second.arrival_ts_us) {
      return faultOf("call", rid, "ends with another arrival_ts_us than it began with");
    }
    runs_[call->second.run].closed_as_crash += call->second.run + 1 < runs_.size() ? 1 : 0;
    calls_.erase(call);
  } else if (ended_calls_.contains(rid)) {
    return faultOf("call", rid, "ends a second time");
  } else if (!excuseBeginning()) {
    return faultOf("call", rid, kNoBeginning);
  }
  ended_calls_.insert(rid);
  clock_steps_ += spansClockStep(record) ? 1 : 0;
  return checkTimes(record);
}

Result<void> ConsistencyChecker::beginPrewarm(const ParsedRecord& record) {
  const std::string_view id = record["warm_id"].text();
  if (settled_prewarms_.contains(id) ||
      !prewarms_.emplace(id, Prewarm{runs_.size() - 1, record.seq()}).second) {
    return faultOf("pre-warm", id, "begins a second time");
  }
  return prewarms_.size() > kMaxFollowed ? faultOf("pre-warm", id, kTooMany) : Result<void>();
}

// Its ending and its cost may come in either order, or together.
Result<void> ConsistencyChecker::continuePrewarm(const ParsedRecord& record, bool ends) {
  const std::string_view id = record["warm_id"].text();
  const bool has_cost = static_cast<bool>(record["sent"]);
  auto found = prewarms_.find(id);
  const bool settled = found == prewarms_.end() && settled_prewarms_.contains(id);
  if (found == prewarms_.end() && !settled) {
    const bool partly_removed = removed_beginnings_ > 0;
    if ((ends || !partly_removed) && !excuseBeginning()) {
      return faultOf("pre-warm", id, kNoBeginning);
    }
    const Prewarm prewarm{runs_.size() - 1, record.seq(), false, false, partly_removed};
    found = prewarms_.emplace(id, prewarm).first;
  }
  if (settled || (ends && found->second.ended) || (has_cost && found->second.has_cost)) {
    const bool ends_again = ends && (settled || found->second.ended);
    return faultOf("pre-warm", id, ends_again ? "ends a second time" : "has a second `sent`");
  }
  if (record["took_us"].integer().value_or(0) < 0) {
    return faultOf("pre-warm", id, "has a negative duration");
  }
  Prewarm& prewarm = found->second;
  prewarm.ended = prewarm.ended || ends;
  prewarm.has_cost = prewarm.has_cost || has_cost;
  runs_[prewarm.run].closed_as_crash += ends && prewarm.run + 1 < runs_.size() ? 1 : 0;
  if (prewarm.ended && prewarm.has_cost) {
    prewarms_.erase(found);
    settled_prewarms_.insert(id);
  }
  return {};
}

void ConsistencyChecker::finish(Verification& verification) {
  for (const auto& [rid, call] : calls_) {
    ++runs_[call.run].unended;
  }
  for (const auto& [id, prewarm] : prewarms_) {
    runs_[prewarm.run].unended += prewarm.partly_removed ? 0 : 1;
  }
  verification.runs = std::move(runs_);
  verification.calls_across_clock_steps = clock_steps_;
}

} // namespace warmgate::journal
