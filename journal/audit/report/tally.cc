#include "journal/audit/report/tally.h"

namespace warmgate::journal {
namespace {

void count(ByWord<int64_t>& counts, Field word) {
  if (word) {
    ++slotOf(counts, word.text());
  }
}

} // namespace

Expense::Expense(Cost reported, std::optional<Usage> estimated, std::string_view model,
                 const Tariffs& tariffs)
    : cost(std::move(reported)), estimated_usage(estimated),
      price(priceOf(cost, estimated, model, tariffs)) {
  const Usage usage = estimated.value_or(cost.usage);
  is_unpriced = !price && usage.input_tokens && (usage.output_tokens || !tariffs(model));
}

void TokenSums::add(const Usage& usage) {
  addTo(input_tokens, usage.input_tokens);
  addTo(output_tokens, usage.output_tokens);
  addTo(cache_read_tokens, usage.cache_read_tokens);
  addTo(cache_write_tokens, usage.cache_write_tokens);
}

void Spending::add(const Expense& expense) {
  const Cost& cost = expense.cost;
  reported.add(cost.usage);
  if (expense.estimated_usage) {
    ++usage_estimated;
    estimated_beyond.add(beyond(*expense.estimated_usage, cost.usage));
  }
  addTo(computed_tokens, computedTokens(expense.estimated_usage.value_or(cost.usage)));
  estimate += expense.price.value_or(0);
  estimated += expense.price ? 1 : 0;
  addTo(billed_usd_micros, cost.billed_usd_micros);
  billed += cost.billed_usd_micros ? 1 : 0;
  if (!expense.price && !cost.billed_usd_micros) {
    ++(expense.is_unpriced ? unpriced : unknown);
  }
}

void Tally::addCall(const ParsedRecord& ended, const Expense& expense) {
  ++calls;
  at_fallback += ended["fallback"].isTrue() ? 1 : 0;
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
  if (ended["attempts"].integer() != 0) { // A crash leaves `attempts` absent.
    call_spending.add(expense);
  }
  held_calls += ended["gate"].text() == name(Verdict::Held) ? 1 : 0;
}

void Tally::addSaving(const ParsedRecord& saving) {
  addTo(saved_tokens, amountOf(saving["tokens"]));
  known_savings += saving["lower_bound"].isTrue() ? 0 : 1;
  if (const std::optional<int64_t> micros = saving["estimated_usd_micros"].integer()) {
    saved_estimate += static_cast<Micros>(*micros);
    ++priced_savings;
  }
}

} // namespace warmgate::journal
