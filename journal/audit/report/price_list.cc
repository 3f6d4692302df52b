#include "journal/audit/report/price_list.h"

namespace warmgate::journal {

std::optional<Usage> usageIn(Field usage) {
  if (!usage) {
    return std::nullopt;
  }
  const Field by_ttl = usage["cache_write_tokens_by_ttl"];
  return Usage{amountOf(usage["input_tokens"]),
               amountOf(usage["output_tokens"]),
               amountOf(usage["cache_read_tokens"]),
               amountOf(usage["cache_write_tokens"]),
               amountOf(by_ttl["5m"]),
               amountOf(by_ttl["1h"])};
}

Cost costIn(Field object) {
  const std::string_view ttl = object["cache_ttl"].text();
  Cost cost{.usage = usageIn(object["usage"]).value_or(Usage()),
            .billed_usd_micros = amountOf(object["billed_usd_micros"]),
            .cache_ttl = ttl == "1h"    ? CacheTtl::Hour
                         : ttl == "12h" ? CacheTtl::HalfDay
                                        : CacheTtl::Usual};
  object["other_models"].forEach([&cost](std::string_view, Field part) {
    cost.other_models.push_back(
        {std::string(part["model"].text()), usageIn(part["usage"]).value_or(Usage())});
  });
  return cost;
}

void PriceList::add(const ParsedRecord& config_loaded) {
  config_loaded["prices"].forEach([this](std::string_view, Field item) {
    const Field each = item["usd_micros_per_million"];
    const auto input = amountOf(each["input"]);
    const auto output = amountOf(each["output"]);
    if (input && output) {
      by_endpoint_[std::string(item["endpoint"].text())].entries.emplace_back(
          item["model"].text(),
          Tariff{{*input, *output, amountOf(each["cache_read"]), amountOf(each["cache_write"]),
                  amountOf(each["cache_write_1h"]), amountOf(each["cache_write_12h"])},
                 item["metered"].isTrue()});
    }
  });
}

Tariffs PriceList::at(std::string_view endpoint) const {
  const auto found = by_endpoint_.find(endpoint);
  const config::ByModel<Tariff>* models = found != by_endpoint_.end() ? &found->second : nullptr;
  return [models](std::string_view model) {
    return models != nullptr ? models->find(model) : std::nullopt;
  };
}

} // namespace warmgate::journal
