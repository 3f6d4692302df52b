#include "journal/audit/price_list.h"

#include <algorithm>

namespace warmgate::journal {
namespace {

Micros priceOf(Micros tokens, int64_t micros_per_million) {
  return tokens * static_cast<Micros>(micros_per_million) / 1'000'000;
}

} // namespace

Cost costIn(Field usage, Field billed_usd_micros) {
  return {{amountOf(usage["input_tokens"]), amountOf(usage["output_tokens"]),
           amountOf(usage["cache_read_tokens"]), amountOf(usage["cache_write_tokens"])},
          amountOf(billed_usd_micros)};
}

std::optional<Micros> estimate(const Usage& usage, const config::Prices& prices) {
  // An embedding has no output, and its prices say so.
  if (!usage.input_tokens || (!usage.output_tokens && prices.output > 0)) {
    return std::nullopt;
  }
  const auto read = static_cast<Micros>(usage.cache_read_tokens.value_or(0));
  const auto written = static_cast<Micros>(usage.cache_write_tokens.value_or(0));
  const Micros uncached =
      std::max<Micros>(static_cast<Micros>(*usage.input_tokens) - read - written, 0);
  return priceOf(uncached, prices.input) + priceOf(read, prices.cache_read.value_or(prices.input)) +
         priceOf(written, prices.cache_write.value_or(prices.input)) +
         priceOf(static_cast<Micros>(usage.output_tokens.value_or(0)), prices.output);
}

Micros savingOn(int64_t tokens, const config::Prices& prices) {
  return priceOf(static_cast<Micros>(tokens),
                 prices.input - prices.cache_read.value_or(prices.input));
}

void PriceList::add(const ParsedRecord& config_loaded) {
  config_loaded["prices"].forEach([this](std::string_view, Field item) {
    const Field each = item["usd_micros_per_million"];
    const auto input = amountOf(each["input"]);
    const auto output = amountOf(each["output"]);
    if (input && output) {
      by_endpoint_[std::string(item["endpoint"].text())].entries.emplace_back(
          item["model"].text(), config::Prices{*input, *output, amountOf(each["cache_read"]),
                                               amountOf(each["cache_write"])});
    }
  });
}

std::optional<config::Prices> PriceList::find(std::string_view endpoint,
                                              std::string_view model) const {
  const auto found = by_endpoint_.find(endpoint);
  return found == by_endpoint_.end() ? std::nullopt : found->second.find(model);
}

} // namespace warmgate::journal
