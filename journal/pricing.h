#pragma once

#include <functional>
#include <optional>
#include <string_view>

#include "config/config.h"
#include "journal/format/records.h"

// Tokens to dollars. The report, the console and the metrics all price requests here.
namespace warmgate::journal {

// Millionths of a dollar. Sums of it are rounded only when they are shown.
using Micros = long double;

// One model's prices at one endpoint.
struct Tariff {
  config::Prices prices;
  // If so, a `cache_read` that is not given is unknown. On one's own engine it is that of input.
  bool metered = false;
};

// The tariff of each model at one endpoint.
using Tariffs = std::function<std::optional<Tariff>(std::string_view model)>;

// It borrows the endpoint.
Tariffs tariffsAt(const config::Endpoint& endpoint);

// Absent if a count or a price that it needs is missing. `estimated` replaces the cost's usage.
std::optional<Micros> priceOf(const Cost& cost, const std::optional<Usage>& estimated,
                              std::string_view model, const Tariffs& tariffs);

// What reading so many tokens from the cache costs less than missing them. With `written_for`, a
// miss would have been written to the cache for that long.
std::optional<Micros> savingOn(int64_t tokens, std::optional<CacheTtl> written_for,
                               const Tariff& tariff);

// The prompt tokens that an endpoint had to compute.
int64_t computedTokens(const Usage& usage);

// What an estimate has beyond the reported counts.
Usage beyond(const Usage& estimated, const Usage& reported);

} // namespace warmgate::journal
