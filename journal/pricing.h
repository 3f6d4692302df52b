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
  // A missing `cache_read` price is unknown if metered, and otherwise equals the input price.
  bool metered = false;
};

// The tariff of each model at one endpoint.
using Tariffs = std::function<std::optional<Tariff>(std::string_view model)>;

// It borrows the endpoint.
Tariffs tariffsAt(const config::Endpoint& endpoint);

// Absent if a count or a price that it needs is missing. `estimated` replaces the cost's usage.
std::optional<Micros> priceOf(const Cost& cost, const std::optional<Usage>& estimated,
                              std::string_view model, const Tariffs& tariffs);

// The money saved by a cache hit on `tokens`, compared with a miss. With `written_for`, a
// miss would have been written to the cache for that long.
std::optional<Micros> savingOn(int64_t tokens, std::optional<CacheTtl> written_for,
                               const Tariff& tariff);

// What so many computed tokens of a prompt with this usage cost, beyond what a hit would have.
std::optional<Micros> priceOfMiss(int64_t tokens, const Usage& usage, CacheTtl ttl,
                                  const std::optional<Tariff>& tariff);
// The price of a prompt alone.
std::optional<Micros> priceOfPrompt(Usage usage, CacheTtl ttl, const std::optional<Tariff>& tariff);
// Rounded, and within what an integer can hold.
int64_t wholeMicros(Micros micros);

// What a request counts for against its key. It has a price wherever its model has one: a cache
// read with no price of its own costs as much as input.
Amount chargeFor(const Cost& cost, const std::optional<Usage>& estimated, std::string_view model,
                 const config::Endpoint& endpoint);
// The price of these tokens if none is cached, and the prompt is written to a cache or is not.
Amount coldAmountOf(int64_t input, int64_t output, const Tariff& tariff, bool is_written);

// The prompt tokens that an endpoint had to compute.
int64_t computedTokens(const Usage& usage);

// The estimated counts minus the reported ones, never below zero.
Usage beyond(const Usage& estimated, const Usage& reported);

} // namespace warmgate::journal
