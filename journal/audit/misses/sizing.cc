#include "journal/audit/misses/sizing.h"

#include <algorithm>
#include <cmath>
#include <vector>

#include "journal/audit/counting.h"

namespace warmgate::journal {
namespace {

constexpr double kHourMillis = 3'600'000;
constexpr double kRenewedAfter = 0.9; // Of a lifetime.

struct Part {
  double tokens = 0;
  double age = 0;
};

double countIn(std::optional<int64_t> count) {
  return static_cast<double>(count.value_or(0));
}

std::vector<Part> partsOf(Field reuse) {
  std::vector<Part> parts;
  reuse["tokens"].forEach(
      [&parts](std::string_view, Field tokens) { parts.push_back({countIn(amountOf(tokens))}); });
  size_t next = 0;
  reuse["ages"].forEach([&](std::string_view, Field age) {
    if (next < parts.size()) {
      parts[next++].age = countIn(amountOf(age));
    }
  });
  return parts;
}

// The usage, had its leading parts that were younger than `lifetime` all hit.
Usage withLifetime(const Usage& usage, const std::vector<Part>& parts, double lifetime) {
  double kept = 0;
  for (auto part = parts.begin(); part != parts.end() && part->age < lifetime; ++part) {
    kept += part->tokens;
  }
  const int64_t read = usage.cache_read_tokens.value_or(0);
  const int64_t more = std::clamp<int64_t>(wholeMicros(kept) - read, 0, computedTokens(usage));
  Usage longer = usage;
  longer.cache_read_tokens = read + more;
  longer.cache_write_tokens = std::max<int64_t>(usage.cache_write_tokens.value_or(0) - more, 0);
  return longer;
}

} // namespace

void SizingCurve::add(Field reuse, const Usage& usage) {
  const double cache = countIn(amountOf(reuse["cache_tokens"]));
  if (cache == 0) {
    return;
  }
  const double input = countIn(usage.input_tokens);
  const double actual = std::min(countIn(usage.cache_read_tokens), input);
  const std::vector<Part> parts = partsOf(reuse);
  input_ += input;
  for (size_t point = 0; point < kScales.size(); ++point) {
    // An engine evicts a prompt from its end.
    double hit = 0;
    for (const Part& part : parts) {
      const double kept = std::clamp(kScales[point] * cache - part.age - hit, 0.0, part.tokens);
      hit += kept;
      if (kept < part.tokens) {
        break;
      }
    }
    // What the engine reported overrules the model.
    hits_[point] +=
        std::clamp(hit, kScales[point] >= 1 ? actual : 0, kScales[point] <= 1 ? actual : input);
  }
}

void LifetimeBills::add(Field reuse, const Usage& usage, CacheTtl ttl,
                        const std::optional<Tariff>& tariff) {
  const double lifetime = countIn(amountOf(reuse["lifetime_ms"]));
  const std::optional<Micros> paid = priceOfPrompt(usage, ttl, tariff);
  const std::optional<Micros> read =
      priceOfPrompt({.input_tokens = 1, .cache_read_tokens = 1}, ttl, tariff);
  if (lifetime == 0 || !paid || !read) {
    return;
  }
  const std::vector<Part> parts = partsOf(reuse);
  actual_ += *paid;
  if (usage.cache_write_tokens && lifetime < kHourMillis) {
    Usage longer = withLifetime(usage, parts, kHourMillis);
    longer.cache_write_tokens_5m = longer.cache_write_tokens_1h = std::nullopt;
    for_an_hour_ += priceOfPrompt(longer, CacheTtl::Hour, tariff).value_or(*paid);
    can_ask_for_hour_ = true;
  } else {
    for_an_hour_ += *paid;
  }
  // Each call leaves its prompt to be renewed, and ends the renewals of the one that it adds to.
  double reused = 0;
  for (const Part& part : parts) {
    reused += part.tokens;
  }
  const double input = countIn(usage.input_tokens);
  reused = 2 * reused >= input ? reused : 0;
  abandoned_ += (input - reused) * *read;
  const double period = kRenewedAfter * lifetime;
  const double periods = parts.empty() ? 0 : std::floor(parts.back().age / period);
  for (size_t point = 0; point < kRenewals.size(); ++point) {
    const double most = kRenewals[point];
    renewed_[point] +=
        priceOfPrompt(withLifetime(usage, parts, most * period + lifetime), ttl, tariff)
            .value_or(*paid) +
        std::min(periods, most) * reused * *read;
  }
}

} // namespace warmgate::journal
