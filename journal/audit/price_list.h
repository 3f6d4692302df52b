#pragma once

#include <optional>
#include <string_view>

#include "config/config.h"
#include "journal/audit/counting.h"
#include "journal/records.h"

namespace warmgate::journal {

// Millionths of a dollar. Sums of it are rounded only when they are shown.
using Micros = long double;

// What an endpoint reported, from a `call_ended` or a `sent`.
Cost costIn(Field usage, Field billed_usd_micros);

// Absent unless the usage has both its counts. A cache price that is not given is that of input.
std::optional<Micros> estimate(const Usage& usage, const config::Prices& prices);
// What reading so many tokens from the cache costs less than sending them as input.
Micros savingOn(int64_t tokens, const config::Prices& prices);

// The prices of one configuration, as it was journaled.
class PriceList {
public:
  void add(const ParsedRecord& config_loaded);
  std::optional<config::Prices> find(std::string_view endpoint, std::string_view model) const;

private:
  ById<config::ByModel<config::Prices>> by_endpoint_;
};

} // namespace warmgate::journal
