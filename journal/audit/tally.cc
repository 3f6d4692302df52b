#include "journal/audit/tally.h"

namespace warmgate::journal {
namespace {

void count(ByWord<int64_t>& counts, Field word) {
  if (word) {
    ++slotOf(counts, word.text());
  }
}

} // namespace

void Spending::add(const Cost& cost, const std::optional<config::Prices>& prices) {
  addTo(input_tokens, cost.usage.input_tokens);
  addTo(output_tokens, cost.usage.output_tokens);
  addTo(cache_read_tokens, cost.usage.cache_read_tokens);
  addTo(cache_write_tokens, cost.usage.cache_write_tokens);
  const std::optional<Micros> guess =
      prices ? journal::estimate(cost.usage, *prices) : std::nullopt;
  estimate += guess.value_or(0);
  estimated += guess ? 1 : 0;
  addTo(billed_usd_micros, cost.billed_usd_micros);
  billed += cost.billed_usd_micros ? 1 : 0;
  if (!guess && !cost.billed_usd_micros) {
    ++(!prices && cost.usage.input_tokens ? unpriced : unknown);
  }
}

void Tally::addCall(const ParsedRecord& ended, const Cost& cost,
                    const std::optional<config::Prices>& prices) {
  ++calls;
  const Field terminal = ended["terminal"];
  count(terminals, terminal);
  count(verdicts, ended["gate"]);
  if (terminal.text() == name(Terminal::Ok)) {
    total_us.add(amountOf(ended["total_us"]));
    ttft_us.add(amountOf(ended["ttft_us"]));
    tpot_us.add(amountOf(ended["tpot_us"]));
  } else {
    count(reasons, ended["reason"]);
  }
  const auto add_wait = [this](std::string_view reason, Field waited_us) {
    Wait& wait = slotOf(waits, reason);
    ++wait.calls;
    addTo(wait.total_us, amountOf(waited_us));
  };
  ended["waits_us"].forEach(add_wait);
  if (const Field waited_us = ended["journal_wait_us"]) {
    add_wait("journal_sync", waited_us);
  }
  if (const Field waited_us = ended["lease_wait_us"]) {
    add_wait("cluster_lease", waited_us);
  }
  if (ended["attempts"].integer() != 0) { // After a crash, even that is unknown.
    call_spending.add(cost, prices);
  }
  if (const Usage& usage = cost.usage; usage.cache_read_tokens && usage.input_tokens) {
    ++cache_reporting_calls;
    addTo(cache_reporting_input_tokens, usage.input_tokens);
    cache_hit_calls += usage.cache_read_tokens > 0 ? 1 : 0;
  }
}

void Tally::addPrewarmCost(Field sent, const std::optional<config::Prices>& prices) {
  // One that broke off may have been charged for. These two were turned away before any work.
  const std::string_view refusal = sent["refused"]["code"].text();
  if (refusal != name(Code::UpstreamRejected) && refusal != name(Code::JournalUnavailable)) {
    prewarm_spending.add(costIn(sent["usage"], sent["billed_usd_micros"]), prices);
  }
}

} // namespace warmgate::journal
