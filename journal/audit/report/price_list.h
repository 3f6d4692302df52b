#pragma once

#include <optional>
#include <string_view>

#include "journal/audit/counting.h"
#include "journal/pricing.h"

namespace warmgate::journal {

// Absent if the record has no such field.
std::optional<Usage> usageIn(Field usage);

// What an endpoint reported, from a `call_ended` or a `sent`.
Cost costIn(Field object);

// The prices of one configuration, as it was journaled.
class PriceList {
public:
  void add(const ParsedRecord& config_loaded);
  // It borrows the list.
  Tariffs at(std::string_view endpoint) const;
  // `where` is the record that names the endpoint and the model.
  std::optional<Micros> priceOf(Field cost, Field estimated_usage,
                                const ParsedRecord& where) const {
    return journal::priceOf(costIn(cost), usageIn(estimated_usage), where["upstream_model"].text(),
                            at(where["endpoint"].text()));
  }

private:
  ById<config::ByModel<Tariff>> by_endpoint_;
};

} // namespace warmgate::journal
