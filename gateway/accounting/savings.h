#pragma once

#include <deque>
#include <functional>
#include <mutex>
#include <string>
#include <unordered_map>
#include <vector>

#include "journal/pricing.h"

namespace warmgate::gateway {

// A call that was held at the gate, and has now ended.
struct HeldCall {
  // A wait that saved the call from a cache miss on what this warmer computed.
  struct Wait {
    std::string warm_id;
    std::optional<journal::CacheTtl> written_for;
  };

  void addWait(const journal::PrefixHeld& hold, std::optional<journal::CacheTtl> written_for);

  std::string client_rid;
  std::string rid;
  int64_t arrival_ts_us = 0;
  std::string model;
  std::string key;
  std::string session;
  std::string subject;
  std::string variant;
  std::string endpoint;
  std::optional<journal::Tariff> tariff;
  std::optional<int64_t> cached_tokens;
  std::vector<Wait> waits;
  bool has_doubts = false; // The effect of some other wait is unknown.
};

// Works out what holding each call saved, from reported counts alone: the tokens that it read from
// the cache and that its warmers had computed. The report, the console and the metrics all add up
// these results. A call and its warmers may end in any order, and on any thread.
class Savings {
public:
  struct Totals {
    int64_t tokens = 0;
    int64_t usd_micros = 0;
    int64_t held_calls = 0;
    int64_t known = 0; // The calls whose saving is not just a lower bound.
  };
  using Record = std::function<void(const journal::Saving&)>;

  explicit Savings(Record record) : record_(std::move(record)) {}

  void onWarmerEnded(const std::string& warm_id, const journal::Usage& usage);
  void onCallEnded(HeldCall call);
  Totals totals() const;

private:
  // A warmer computed the tokens of its prompt from `cached` up to `input`.
  struct Computed {
    int64_t cached = 0;
    std::optional<int64_t> input;
  };

  void settleOrWait(HeldCall call);
  void settle(const HeldCall& call);

  const Record record_;
  mutable std::mutex mutex_;
  std::unordered_map<std::string, Computed> warmers_;
  std::deque<std::string> oldest_first_;
  std::unordered_multimap<std::string, HeldCall> waiting_; // By a warmer that has not ended.
  Totals totals_;
};

} // namespace warmgate::gateway
