#include "journal/audit/report/report_builder.h"

#include <array>
#include <span>

namespace warmgate::journal {

void ReportBuilder::add(const ParsedRecord& record) {
  const std::string_view kind = record.kind();
  if (kind == "call_began") {
    beginCall(record);
  } else if (kind == "call_ended") {
    endCall(record);
  } else if (kind == "prefix_held" && record["sent"]) {
    continuePrewarm(record, {});
  } else if (kind == "attempt_failed") {
    addFailedAttempt(record);
  } else if (kind == "saving") {
    if (auto group = selection_.groupOf(record)) {
      forEach(tallyOf(std::move(*group), record),
              [&record](Tally& tally) { tally.addSaving(record); });
    }
  } else if (kind == "endpoint_changed" && record["restarted"].isTrue()) {
    hits_.onRestart(record["endpoint"].text());
  } else if (kind == "prewarm_began") {
    beginPrewarm(record);
  } else if (kind == "prewarm_ended") {
    continuePrewarm(record, record["ended"]);
  } else if (kind == "config_loaded") {
    prices_ = record["part"] ? prices_ : std::make_shared<PriceList>();
    prices_->add(record);
  } else if (kind == "records_dropped" && selection_.period.contains(record.timestamp())) {
    addTo(report_.records_dropped, amountOf(record["count"]));
  } else if (kind == "ending_withheld" && selection_.period.contains(record.timestamp())) {
    ++report_.endings_withheld;
  }
}

void ReportBuilder::finish() {
  for (const auto& [rid, call] : calls_) {
    report_.calls_without_ending += call.counts ? 1 : 0;
  }
  for (const auto& [id, prewarm] : prewarms_) {
    addCostOf(prewarm);
  }
}

Tally* ReportBuilder::tallyOf(GroupName group, const ParsedRecord& record) {
  // Clients can make up model names, which must not crowd out the models that were served.
  const bool may_be_made_up = std::ranges::count(selection_.by, "model") > 0 &&
                              record["terminal"] && record["terminal"].text() != name(Terminal::Ok);
  const size_t most = may_be_made_up ? kMaxGroups / 2 : kMaxGroups;
  return group.empty() ? nullptr : &groupIn(report_.groups, selection_, std::move(group), most);
}

template <typename Update>
void ReportBuilder::forEach(Tally* group, Update update) {
  update(report_.total);
  if (group != nullptr) {
    update(*group);
  }
}

void ReportBuilder::beginCall(const ParsedRecord& record) {
  if (calls_.size() < kMaxFollowed) {
    calls_.emplace(record["rid"].text(), Call{selection_.groupOf(record).has_value(), prices_});
  }
  if (selection_.needsSenders()) {
    recent_senders_.put(std::string(record["rid"].text()), {std::string(record["session"].text()),
                                                            std::string(record["subject"].text())});
    if (recent_senders_.size() > kMaxFollowed) {
      recent_senders_.dropOldest();
    }
  }
}

void ReportBuilder::addFailedAttempt(const ParsedRecord& record) {
  const std::string_view reason = record["reason"].text();
  const bool may_have_worked =
      reason == name(Code::UpstreamTimeout) || record["status"].integer() == 200;
  if (const auto call = calls_.find(record["rid"].text()); call != calls_.end()) {
    call->second.unknown_attempts += may_have_worked ? 1 : 0;
  }
}

void ReportBuilder::endCall(const ParsedRecord& record) {
  const auto found = calls_.find(record["rid"].text());
  const Call call =
      found != calls_.end() ? std::move(calls_.extract(found).mapped()) : Call{.prices = prices_};
  std::optional<GroupName> chosen = selection_.groupOf(record);
  if (!chosen) {
    hits_.add(record, {});
    return;
  }
  const Expense expense(costIn(record.root()), usageIn(record["estimated_usage"]),
                        record["upstream_model"].text(),
                        call.prices->at(record["endpoint"].text()));
  Tally* const group = tallyOf(std::move(*chosen), record);
  forEach(group, [&](Tally& tally) {
    tally.addCall(record, expense);
    tally.call_spending.unknown += call.unknown_attempts;
  });
  const std::array tallies{&report_.total, group};
  hits_.add(record, std::span(tallies).first(group != nullptr ? 2 : 1));
}

void ReportBuilder::beginPrewarm(const ParsedRecord& record) {
  if (prewarms_.size() >= kMaxFollowed) {
    return;
  }
  std::optional<GroupName> chosen =
      selection_.groupOf(record, recent_senders_.find(std::string(record["warmer_rid"].text())));
  Prewarm prewarm{.counts = chosen.has_value()};
  if (chosen) {
    prewarm.group = tallyOf(std::move(*chosen), record);
    prewarm.prices = prices_;
    prewarm.endpoint = record["endpoint"].text();
    prewarm.model = record["upstream_model"].text();
    forEach(prewarm.group, [&record](Tally& tally) {
      ++tally.prewarms;
      ++slotOf(tally.prewarm_causes, record["cause"] ? record["cause"].text() : kOther);
    });
  }
  prewarms_.emplace(record["warm_id"].text(), std::move(prewarm));
}

void ReportBuilder::continuePrewarm(const ParsedRecord& record, Field ending) {
  const std::string_view id = record["warm_id"].text();
  if (!prewarms_.contains(id)) {
    beginPrewarm(record); // Its beginning was dropped or removed, but its cost still counts.
  }
  const auto found = prewarms_.find(id);
  if (found == prewarms_.end()) {
    return;
  }
  Prewarm& prewarm = found->second;
  if (const Field sent = record["sent"]) {
    prewarm.cost = costIn(sent);
    // A pre-warm that broke off may have been billed. These refusals come before any work.
    const std::string_view refusal = sent["refused"]["code"].text();
    prewarm.was_turned_away =
        refusal == name(Code::UpstreamRejected) || refusal == name(Code::JournalUnavailable) ||
        refusal == name(Code::BudgetExhausted) || refusal == name(Code::Unauthorized);
  }
  if (ending) {
    prewarm.ended = true;
    prewarm.estimated_usage = usageIn(record["estimated_usage"]);
  }
  if (ending && prewarm.counts) {
    forEach(prewarm.group, [&](Tally& tally) { ++slotOf(tally.prewarm_endings, ending.text()); });
  }
  if (prewarm.ended && prewarm.cost) {
    addCostOf(prewarm);
    prewarms_.erase(found);
  }
}

void ReportBuilder::addCostOf(const Prewarm& prewarm) {
  if (prewarm.counts && !prewarm.was_turned_away) {
    const Expense expense(prewarm.cost.value_or(Cost()), prewarm.estimated_usage, prewarm.model,
                          prewarm.prices->at(prewarm.endpoint));
    forEach(prewarm.group, [&expense](Tally& tally) { tally.prewarm_spending.add(expense); });
  }
}

Result<Report> makeReport(const Paths& dirs, const Selection& selection) {
  Report report{selection};
  const Period& period = selection.period;
  for (const std::filesystem::path& dir : dirs) {
    const auto files = journalFiles(dir);
    if (!files) {
      return fail(files.error());
    }
    const auto first = firstRecordOf(files->front()).value_or(std::nullopt);
    if (first && first->seq() > 0 && period.since_us < first->timestamp()) {
      report.starts_at_us = std::max(report.starts_at_us, first->timestamp());
    }
    ReportBuilder builder(report);
    const auto flaws = readInOrder(*files, filesOf(period, *files), [&](const auto& record) {
      builder.add(record);
      return true;
    });
    if (!flaws) {
      return fail(flaws.error());
    }
    builder.finish();
    report.flaws.add(*flaws);
  }
  return report;
}

} // namespace warmgate::journal
