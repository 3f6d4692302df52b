#include "journal/writer/unfinished.h"

#include <algorithm>
#include <map>

namespace warmgate::journal {

void Unfinished::observe(const ParsedRecord& record) {
  const auto text = [&record](std::string_view name) { return std::string(record[name].text()); };
  const std::string_view kind = record.kind();
  if (kind == "call_began") {
    calls_[text("rid")] = {.seq = record.seq(),
                           .client_rid = text("client_rid"),
                           .arrival_ts_us = record["arrival_ts_us"].integer().value_or(0),
                           .api = text("api"),
                           .model = text("model"),
                           .key = text("key"),
                           .trace_id = text("trace_id"),
                           .session = text("session"),
                           .subject = text("subject")};
  } else if (kind == "call_ended") {
    calls_.erase(text("rid"));
  } else if (kind == "prewarm_began") {
    prewarms_[text("warm_id")] = {record.seq(), text("endpoint"), text("warmer_rid")};
  } else if (const auto found = prewarms_.find(text("warm_id")); found != prewarms_.end()) {
    Prewarm& prewarm = found->second;
    prewarm.ended = prewarm.ended || kind == "prewarm_ended";
    prewarm.has_cost = prewarm.has_cost || record["sent"];
    if (prewarm.ended && prewarm.has_cost) {
      prewarms_.erase(found);
    }
  }
}

void Unfinished::keepOnly(const std::vector<std::string>& runs) {
  const auto is_others = [&runs](const auto& entry) {
    return std::ranges::count(runs, entry.first.substr(0, entry.first.find('-'))) == 0;
  };
  std::erase_if(calls_, is_others);
  std::erase_if(prewarms_, is_others);
}

OpenWork Unfinished::open() const {
  OpenWork open;
  const auto count = [&open](int64_t seq) {
    ++open.count;
    open.since_seq = std::min(seq, open.since_seq.value_or(seq));
  };
  for (const auto& [rid, call] : calls_) {
    count(call.seq);
  }
  for (const auto& [warm_id, prewarm] : prewarms_) {
    if (!prewarm.ended) {
      count(prewarm.seq);
    }
  }
  return open;
}

// Pre-warms come first, since a call's ending must be its last record.
std::string Unfinished::endings() const {
  std::map<std::pair<bool, int64_t>, std::string> in_order;
  for (const auto& [warm_id, prewarm] : prewarms_) {
    std::string& draft = in_order[{false, prewarm.seq}];
    if (!prewarm.ended) {
      PrewarmEnded ended{warm_id, Ending::Abandoned};
      if (!prewarm.has_cost) {
        ended.sent.emplace(SentUnknown::Crash);
      }
      draft = encode(ended);
    } else if (const auto sender = calls_.find(prewarm.sender); sender != calls_.end()) {
      draft = encode(
          HoldCrashed{{sender->second.client_rid, prewarm.sender}, prewarm.endpoint, warm_id});
    }
  }
  for (const auto& [rid, call] : calls_) {
    in_order[{true, call.seq}] = encode(CallCrashed{call.began(rid)});
  }
  std::string drafts;
  for (const auto& [place, draft] : in_order) {
    drafts += draft;
  }
  return drafts;
}

} // namespace warmgate::journal
