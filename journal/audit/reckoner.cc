#include "journal/audit/reckoner.h"

namespace warmgate::journal {

void Reckoner::add(const ParsedRecord& record) {
  const std::string_view kind = record.kind();
  if (kind == "call_began") {
    beginCall(record);
  } else if (kind == "call_ended") {
    endCall(record);
  } else if (kind == "prefix_held") {
    addHold(record);
  } else if (kind == "prewarm_began") {
    beginPrewarm(record);
  } else if (kind == "prewarm_ended") {
    continuePrewarm(record, record["ended"]);
  } else if (kind == "config_loaded") {
    prices_ = record["part"] ? prices_ : std::make_shared<PriceList>();
    prices_->add(record);
  } else if (kind == "records_dropped" && period_.contains(record.timestamp())) {
    addTo(report_.records_dropped, amountOf(record["count"]));
  } else if (kind == "ending_withheld" && period_.contains(record.timestamp())) {
    ++report_.endings_withheld;
  }
}

void Reckoner::finish() {
  savings_.finish();
  for (const auto& [rid, call] : calls_) {
    report_.calls_without_ending += call.counts ? 1 : 0;
  }
  for (const auto& [id, prewarm] : prewarms_) {
    if (prewarm.counts && !prewarm.has_cost) {
      forEach(prewarm.group, [](Tally& tally) { ++tally.prewarm_spending.unknown; });
    }
  }
}

Tally* Reckoner::groupOf(const ParsedRecord& record) {
  const std::string& by = report_.options.by;
  const Field field = by == "model" && !record[by] ? record["upstream_model"] : record[by];
  // A client can name any model, and must not crowd out those that were served.
  const bool may_be_made_up =
      by == "model" && record["terminal"] && record["terminal"].text() != name(Terminal::Ok);
  const size_t most = may_be_made_up ? kMaxGroups / 2 : kMaxGroups;
  return by.empty() ? nullptr : &slotOf(report_.groups, field.text(), most);
}

template <typename Update>
void Reckoner::forEach(Tally* group, Update update) {
  update(report_.total);
  if (group != nullptr) {
    update(*group);
  }
}

bool Reckoner::arrivedInPeriod(const ParsedRecord& record) const {
  return period_.contains(record["arrival_ts_us"].integer().value_or(record.timestamp()));
}

void Reckoner::beginCall(const ParsedRecord& record) {
  if (calls_.size() < kMaxFollowed) {
    calls_.emplace(record["rid"].text(), Call{arrivedInPeriod(record), false, prices_});
  }
}

void Reckoner::addHold(const ParsedRecord& record) {
  if (record["sent"]) {
    continuePrewarm(record, {});
  }
  const std::string_view warmer = record["warmer"].text();
  const bool is_lead = warmer == name(WarmerKind::Lead);
  const auto call = calls_.find(record["rid"].text());
  if (call == calls_.end() || record["ended"].text() != name(Ending::Answered) ||
      (!is_lead && warmer != name(WarmerKind::Prewarm))) {
    return;
  }
  const std::string_view id = record[is_lead ? "warmer_rid" : "warm_id"].text();
  call->second.holds.push_back({std::string(record["endpoint"].text()), std::string(id)});
  if (const auto lead = calls_.find(id); lead != calls_.end()) {
    lead->second.leads = true;
  }
}

void Reckoner::endCall(const ParsedRecord& record) {
  const std::string_view rid = record["rid"].text();
  const auto found = calls_.find(rid);
  const Call call =
      found != calls_.end() ? std::move(calls_.extract(found).mapped()) : Call{.prices = prices_};
  Cost cost = costIn(record["usage"], record["billed_usd_micros"]);
  if (record["implied_miss"].isTrue()) {
    cost.usage.cache_read_tokens = 0;
  }
  // A lead can end before its waiters' records, and one that was held keeps that verdict.
  if (call.leads || !call.holds.empty() || record["gate"].text() == name(Verdict::Lead)) {
    savings_.onWarmerEnded(rid, cost.usage);
  }
  if (!arrivedInPeriod(record)) {
    return;
  }
  const std::string_view endpoint = record["endpoint"].text();
  const auto prices = call.prices->find(endpoint, record["upstream_model"].text());
  Tally* const group = groupOf(record);
  forEach(group, [&](Tally& tally) { tally.addCall(record, cost, prices); });
  for (const Hold& hold : call.holds) {
    if (hold.endpoint == endpoint) {
      savings_.onWaiterEnded(hold.warmer_id,
                             {&report_.total, group, cost.usage.cache_read_tokens, prices});
    }
  }
}

Reckoner::Prewarm Reckoner::openPrewarm(const ParsedRecord& record) {
  Prewarm prewarm{.counts = period_.contains(record.timestamp())};
  if (prewarm.counts) {
    prewarm.group = groupOf(record);
    prewarm.prices = prices_->find(record["endpoint"].text(), record["upstream_model"].text());
    forEach(prewarm.group, [&record](Tally& tally) {
      ++tally.prewarms;
      ++slotOf(tally.prewarm_causes, record["cause"] ? record["cause"].text() : kOther);
    });
  }
  return prewarm;
}

void Reckoner::beginPrewarm(const ParsedRecord& record) {
  if (prewarms_.size() < kMaxFollowed) {
    prewarms_.emplace(record["warm_id"].text(), openPrewarm(record));
  }
}

void Reckoner::continuePrewarm(const ParsedRecord& record, Field ending) {
  const std::string_view id = record["warm_id"].text();
  if (!prewarms_.contains(id)) {
    beginPrewarm(record); // Its beginning was dropped or removed, but its cost still counts.
  }
  const auto found = prewarms_.find(id);
  if (found == prewarms_.end()) {
    return;
  }
  Prewarm& prewarm = found->second;
  const Field sent = record["sent"];
  if (sent) {
    savings_.onWarmerEnded(id, costIn(sent["usage"], {}).usage);
  }
  if (prewarm.counts) {
    forEach(prewarm.group, [&](Tally& tally) {
      if (ending) {
        ++slotOf(tally.prewarm_endings, ending.text());
      }
      if (sent) {
        tally.addPrewarmCost(sent, prewarm.prices);
      }
    });
  }
  prewarm.ended = prewarm.ended || ending;
  prewarm.has_cost = prewarm.has_cost || sent;
  if (prewarm.ended && prewarm.has_cost) {
    prewarms_.erase(found);
  }
}

} // namespace warmgate::journal
