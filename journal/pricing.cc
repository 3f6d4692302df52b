#include "journal/pricing.h"

#include <algorithm>
#include <array>
#include <cmath>

namespace warmgate::journal {
namespace {

// Both providers publish the prices of cache writes as multiples of the input price.
constexpr Micros kUsualMultiple = 1.25;
constexpr Micros kHourMultiple = 2;
constexpr Micros kHalfDayMultiple = 2.5;

std::optional<Micros> perToken(std::optional<int64_t> per_million) {
  return per_million ? std::optional(static_cast<Micros>(*per_million) / 1'000'000) : std::nullopt;
}

Micros inputPrice(const Tariff& tariff) {
  return perToken(tariff.prices.input).value_or(0);
}

std::optional<Micros> cachePrice(std::optional<int64_t> given, const Tariff& tariff) {
  return given || tariff.metered ? perToken(given) : inputPrice(tariff);
}

std::optional<Micros> writePrice(CacheTtl ttl, const Tariff& tariff) {
  const config::Prices& prices = tariff.prices;
  const bool is_hour = ttl == CacheTtl::Hour;
  if (ttl == CacheTtl::Usual) {
    return cachePrice(prices.cache_write, tariff).value_or(inputPrice(tariff) * kUsualMultiple);
  }
  if (const auto given = is_hour ? prices.cache_write_1h : prices.cache_write_12h) {
    return perToken(given);
  }
  const bool charges_for_writes = tariff.metered || prices.cache_write > prices.input;
  return charges_for_writes ? inputPrice(tariff) * (is_hour ? kHourMultiple : kHalfDayMultiple)
                            : cachePrice(prices.cache_write, tariff);
}

std::optional<Micros> priceOf(const Usage& usage, CacheTtl ttl,
                              const std::optional<Tariff>& tariff) {
  // An embedding has no output, and its prices say so.
  if (!tariff || !usage.input_tokens || (!usage.output_tokens && tariff->prices.output > 0)) {
    return std::nullopt;
  }
  const auto count = [](std::optional<int64_t> tokens) {
    return static_cast<Micros>(tokens.value_or(0));
  };
  const Micros read = count(usage.cache_read_tokens);
  const Micros written = count(usage.cache_write_tokens);
  const Micros for_an_hour = std::min(count(usage.cache_write_tokens_1h), written);
  const bool is_split = usage.cache_write_tokens_5m || usage.cache_write_tokens_1h;
  const std::array<std::pair<Micros, std::optional<Micros>>, 5> parts{{
      {count(usage.input_tokens) - read - written, inputPrice(*tariff)},
      {read, cachePrice(tariff->prices.cache_read, *tariff)},
      {written - for_an_hour, writePrice(is_split ? CacheTtl::Usual : ttl, *tariff)},
      {for_an_hour, writePrice(CacheTtl::Hour, *tariff)},
      {count(usage.output_tokens), perToken(tariff->prices.output)},
  }};
  Micros total = 0;
  for (const auto& [tokens, price] : parts) {
    if (tokens > 0 && !price) {
      return std::nullopt;
    }
    total += tokens > 0 ? tokens * *price : 0;
  }
  return total;
}

int64_t whole(Micros value) {
  constexpr Micros kMostForOne = 1e15;
  return std::llround(static_cast<double>(std::clamp<Micros>(value, 0, kMostForOne)));
}

} // namespace

Tariffs tariffsAt(const config::Endpoint& endpoint) {
  return [&endpoint](std::string_view model) {
    const std::optional<config::Prices> prices = endpoint.prices.find(model);
    return prices ? std::optional(Tariff{*prices, endpoint.metered}) : std::nullopt;
  };
}

std::optional<Micros> priceOf(const Cost& cost, const std::optional<Usage>& estimated,
                              std::string_view model, const Tariffs& tariffs) {
  Usage own = estimated.value_or(cost.usage);
  Micros others = 0;
  for (const ModelUsage& part : cost.other_models) {
    const std::optional<Micros> price = priceOf(part.usage, cost.cache_ttl, tariffs(part.model));
    if (!price) {
      return std::nullopt;
    }
    others += *price;
    own = beyond(own, part.usage);
  }
  const std::optional<Micros> price = priceOf(own, cost.cache_ttl, tariffs(model));
  return price ? std::optional(*price + others) : std::nullopt;
}

std::optional<Micros> savingOn(int64_t tokens, std::optional<CacheTtl> written_for,
                               const Tariff& tariff) {
  const std::optional<Micros> miss =
      written_for ? writePrice(*written_for, tariff) : inputPrice(tariff);
  const std::optional<Micros> hit = cachePrice(tariff.prices.cache_read, tariff);
  return miss && hit ? std::optional(static_cast<Micros>(tokens) * (*miss - *hit)) : std::nullopt;
}

std::optional<Micros> priceOfPrompt(Usage usage, CacheTtl ttl,
                                    const std::optional<Tariff>& tariff) {
  usage.output_tokens = 0;
  return priceOf(usage, ttl, tariff);
}

std::optional<Micros> priceOfMiss(int64_t tokens, const Usage& usage, CacheTtl ttl,
                                  const std::optional<Tariff>& tariff) {
  Usage missed = usage;
  missed.input_tokens = tokens;
  missed.cache_read_tokens = 0;
  missed.cache_write_tokens = std::min(usage.cache_write_tokens.value_or(0), tokens);
  const auto paid = priceOfPrompt(missed, ttl, tariff);
  const auto hit =
      priceOfPrompt({.input_tokens = tokens, .cache_read_tokens = tokens}, ttl, tariff);
  return paid && hit ? std::optional(std::max<Micros>(*paid - *hit, 0)) : std::nullopt;
}

int64_t wholeMicros(Micros micros) {
  constexpr auto kMost = static_cast<Micros>(INT64_MAX / 2);
  return std::llround(std::clamp(micros, -kMost, kMost));
}

Amount chargeFor(const Cost& cost, const std::optional<Usage>& estimated, std::string_view model,
                 const config::Endpoint& endpoint) {
  Usage usage = estimated.value_or(cost.usage);
  Micros tokens =
      static_cast<Micros>(usage.input_tokens.value_or(0)) + usage.output_tokens.value_or(0);
  usage.output_tokens = usage.output_tokens.value_or(0);
  auto price = static_cast<Micros>(cost.billed_usd_micros.value_or(0));
  if (const std::optional<config::Prices> own = endpoint.prices.find(model)) {
    const Tariffs tariffs = [&](std::string_view part) {
      Tariff tariff{part == model ? *own : endpoint.prices.find(part).value_or(*own),
                    endpoint.metered};
      tariff.prices.cache_read = tariff.prices.cache_read.value_or(tariff.prices.input);
      return tariff;
    };
    price = cost.billed_usd_micros ? price : priceOf(cost, usage, model, tariffs).value_or(0);
    if (own->cache_read && *own->cache_read < own->input) {
      tokens -= static_cast<Micros>(usage.cache_read_tokens.value_or(0)) *
                static_cast<Micros>(own->input - *own->cache_read) / own->input;
    }
  }
  return {whole(tokens), whole(price * 1000)};
}

Amount coldAmountOf(int64_t input, int64_t output, const Tariff& tariff, bool is_written) {
  const Micros written = is_written ? writePrice(CacheTtl::Usual, tariff).value_or(0) : 0;
  const Micros price = input * std::max(inputPrice(tariff), written) +
                       output * perToken(tariff.prices.output).value_or(0);
  return {input + output, whole(price * 1000)};
}

int64_t computedTokens(const Usage& usage) {
  return std::max<int64_t>(usage.input_tokens.value_or(0) - usage.cache_read_tokens.value_or(0), 0);
}

Usage beyond(const Usage& estimated, const Usage& reported) {
  Usage rest = estimated;
  for (const auto count : kUsageCounts) {
    if (rest.*count) {
      rest.*count = std::max<int64_t>(*(rest.*count) - (reported.*count).value_or(0), 0);
    }
  }
  return rest;
}

} // namespace warmgate::journal
