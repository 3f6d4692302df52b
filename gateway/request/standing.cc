#include "gateway/request/standing.h"

#include <fmt/format.h>

#include "config/base/wall_time.h"
#include "gateway/net/clock.h"

namespace warmgate::gateway {
namespace {

struct LimitNames {
  std::string_view limit;
  std::string_view remaining;
  std::string_view reset;
};

constexpr LimitNames kOfRequests{"x-ratelimit-limit-requests", "x-ratelimit-remaining-requests",
                                 "x-ratelimit-reset-requests"};
constexpr LimitNames kOfTokens{"x-ratelimit-limit-tokens", "x-ratelimit-remaining-tokens",
                               "x-ratelimit-reset-tokens"};
constexpr LimitNames kOfBudget{"x-ratelimit-limit-budget", "x-ratelimit-remaining-budget",
                               "x-ratelimit-reset-budget"};

// A number with a few characters around it. Each response has nine, so none is allocated.
class ShortText {
public:
  ShortText& add(std::string_view text) {
    size_ += text.copy(&bytes_[size_], text.size());
    return *this;
  }
  ShortText& add(int64_t number) { return add(fmt::format_int(number).c_str()); }
  std::string_view view() const { return {bytes_.data(), size_}; }

private:
  std::array<char, 32> bytes_{};
  size_t size_ = 0;
};

ShortText amountText(int64_t amount, bool is_in_nanos) {
  constexpr int64_t kMillion = 1'000'000;
  if (!is_in_nanos) {
    return ShortText().add(amount);
  }
  const fmt::format_int fraction(kMillion + amount / 1000 % kMillion);
  return ShortText().add(amount / 1000 / kMillion).add(".").add(fraction.c_str() + 1);
}

void addLevel(http::Headers& headers, const LimitNames& names, const RateLimiter::Level& level,
              bool is_in_nanos = false) {
  using namespace std::chrono_literals;
  if (headers.find(names.limit) || headers.find(names.remaining) || headers.find(names.reset)) {
    headers = http::endToEnd(headers, [&names](std::string_view name) {
      return name == names.limit || name == names.remaining || name == names.reset;
    });
  }
  headers.add(names.limit, amountText(level.limit, is_in_nanos).view());
  headers.add(names.remaining, amountText(level.remaining, is_in_nanos).view());
  const bool is_soon = level.until_full < 1s;
  const Duration unit = is_soon ? 1ms : 1s;
  headers.add(
      names.reset,
      ShortText().add((level.until_full + unit - 1us) / unit).add(is_soon ? "ms" : "s").view());
}

double dollarsOf(int64_t nanos) {
  return static_cast<double>(nanos) / 1e9;
}

void writeBudget(JsonWriter& json, const config::Budget& budget, const Standing& standing) {
  const auto amount = [&](JsonWriter::Name name, int64_t value) {
    budget.is_in_dollars ? json.number(name, dollarsOf(value)) : json.integer(name, value);
  };
  json.text("unit", budget.is_in_dollars ? "usd" : "tokens");
  json.text("per", name(budget.per));
  amount("limit", budget.limit);
  amount("spent", standing.budget_spent);
  amount("remaining", standing.budgetLeft());
  json.text("resets_at", isoTime(standing.budget_resets_us));
}

} // namespace

void addLimitHeaders(const Tenant& tenant, http::Headers& headers) {
  const config::ClientKey& key = tenant.settings;
  if (!key.requests_per_second && !key.tokens_per_minute && !key.budget) {
    return;
  }
  const int64_t now_us = wallMicros();
  const Standing standing = tenant.account->standing(journal::dayOf(now_us), net::now());
  if (standing.calls) {
    addLevel(headers, kOfRequests, *standing.calls);
  }
  if (standing.tokens) {
    addLevel(headers, kOfTokens, *standing.tokens);
  }
  if (const std::optional<config::Budget>& budget = standing.budget) {
    addLevel(headers, kOfBudget,
             {budget->limit, standing.budgetLeft(), Duration(standing.budget_resets_us - now_us)},
             budget->is_in_dollars);
  }
}

void writeUsage(JsonWriter& json, const Tenant& tenant) {
  const config::ClientKey& key = tenant.settings;
  const int32_t today = journal::dayOf(wallMicros());
  const Standing standing = tenant.account->standing(today, net::now());
  json.text("key", key.name);
  json.integer("in_flight", standing.in_flight);
  json.object("limits", [&] {
    json.integer("max_in_flight", key.max_in_flight);
    json.number("requests_per_second", key.requests_per_second);
    json.integer("tokens_per_minute", key.tokens_per_minute);
  });
  json.object("remaining", [&] {
    json.integer("requests",
                 standing.calls ? std::optional(standing.calls->remaining) : std::nullopt);
    json.integer("tokens",
                 standing.tokens ? std::optional(standing.tokens->remaining) : std::nullopt);
  });
  if (standing.budget) {
    json.object("budget", [&] { writeBudget(json, *standing.budget, standing); });
  }
  json.object("spend", [&] {
    for (const journal::Per per : journal::kPers) {
      const Amount spent = tenant.account->spent(per, today);
      json.object(name(per), [&] {
        json.integer("tokens", spent.tokens);
        json.number("usd", dollarsOf(spent.usd_nanos));
      });
    }
  });
}

} // namespace warmgate::gateway
