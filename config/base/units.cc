#include "config/base/units.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <optional>
#include <span>

#include <fmt/core.h>

#include "config/base/text.h"

namespace warmgate {
namespace {

using config::quote;

struct Unit {
  std::string_view name; // In lower case.
  double scale;
};

constexpr double kMillisecond = 1e3;
constexpr double kSecond = 1e6;
constexpr double kMinute = 60 * kSecond;
constexpr double kHour = 60 * kMinute;
constexpr double kDay = 24 * kHour;

// "us" and "min" are here so that what describeDuration() prints can be read back.
constexpr auto kTimeUnits = std::to_array<Unit>({{"us", 1},
                                                 {"ms", kMillisecond},
                                                 {"s", kSecond},
                                                 {"sec", kSecond},
                                                 {"m", kMinute},
                                                 {"min", kMinute},
                                                 {"h", kHour},
                                                 {"d", kDay}});

// "Mi" is how Kubernetes spells MiB. A lone "M" is left out: tools disagree on what it means.
constexpr auto kSizeUnits = std::to_array<Unit>({{"", 1},
                                                 {"b", 1},
                                                 {"kb", 1e3},
                                                 {"mb", 1e6},
                                                 {"gb", 1e9},
                                                 {"tb", 1e12},
                                                 {"kib", 0x1p10},
                                                 {"mib", 0x1p20},
                                                 {"gib", 0x1p30},
                                                 {"tib", 0x1p40},
                                                 {"ki", 0x1p10},
                                                 {"mi", 0x1p20},
                                                 {"gi", 0x1p30},
                                                 {"ti", 0x1p40}});

// Both are exact in a double, and far from overflowing when added to a clock or to each other.
constexpr double kMaxDuration = 3650 * kDay;
constexpr double kMaxSize = 0x1p50;

struct Quantity {
  double number = 0;
  std::string unit;
};

// Splits "1.5 GiB" into 1.5 and "gib".
std::optional<Quantity> splitQuantity(std::string_view text) {
  text = config::trim(text);
  if (text.empty() || !(config::isDigit(text[0]) || text[0] == '.')) {
    return std::nullopt;
  }
  Quantity quantity;
  const auto [rest, error] = std::from_chars(text.data(), text.data() + text.size(),
                                             quantity.number, std::chars_format::fixed);
  if (error != std::errc()) {
    return std::nullopt;
  }
  quantity.unit = config::lowerCase(config::trim(text.substr(rest - text.data())));
  return quantity;
}

std::optional<double> inBaseUnits(const std::optional<Quantity>& quantity,
                                  std::span<const Unit> units) {
  if (!quantity) {
    return std::nullopt;
  }
  const auto unit = std::ranges::find(units, quantity->unit, &Unit::name);
  if (unit == units.end()) {
    return std::nullopt;
  }
  return quantity->number * unit->scale;
}

// A whole number is printed as it is, and any other with three significant digits.
std::string withUnit(double value, std::string_view unit) {
  const int decimals = value == std::floor(value) || value >= 99.95 ? 0 : value >= 9.995 ? 1 : 2;
  return fmt::format("{:.{}f} {}", value, decimals, unit);
}

} // namespace

Result<Duration> parseDuration(std::string_view text) {
  const auto quantity = splitQuantity(text);
  if (quantity && quantity->unit.empty()) {
    if (quantity->number == 0) {
      return Duration::zero();
    }
    return fail(fmt::format("{0} has no unit; write {1}s for seconds, or use ms, m, h or d",
                            quote(text), quantity->number));
  }
  const auto micros = inBaseUnits(quantity, kTimeUnits);
  if (!micros) {
    return fail(fmt::format(
        "{} is not a duration; write one number and one of ms, s, m, h or d, such as 1.5s",
        quote(text)));
  }
  if (*micros > kMaxDuration) {
    return fail(fmt::format("{} is too long; the most is 3650d", quote(text)));
  }
  return Duration(std::llround(*micros));
}

Result<size_t> parseSize(std::string_view text) {
  const auto quantity = splitQuantity(text);
  const auto bytes = inBaseUnits(quantity, kSizeUnits);
  if (!bytes) {
    return fail(fmt::format("{} is not a size; write a number of bytes, or a number and one of "
                            "KiB, MiB, GiB, KB, MB or GB, such as 64MiB",
                            quote(text)));
  }
  if (*bytes > kMaxSize) {
    return fail(fmt::format("{} is too large; the most is 1024TiB", quote(text)));
  }
  // "65.536" is more likely 65536 with a separator than a fraction of a byte.
  if (*bytes == quantity->number && *bytes != std::floor(*bytes)) {
    return fail(fmt::format("{} is not a whole number of bytes", quote(text)));
  }
  return static_cast<size_t>(std::llround(*bytes));
}

std::string describeDuration(Duration duration) {
  const double micros = std::abs(static_cast<double>(duration.count()));
  const std::string sign = duration.count() < 0 ? "-" : "";
  if (micros < kMillisecond) {
    return sign + withUnit(micros, "us");
  }
  if (micros < 999.5 * kMillisecond) {
    return sign + withUnit(micros / kMillisecond, "ms");
  }
  if (micros < 2 * kMinute) {
    return sign + withUnit(micros / kSecond, "s");
  }
  if (micros < 2 * kHour) {
    return sign + withUnit(micros / kMinute, "min");
  }
  if (micros < 2 * kDay) {
    return sign + withUnit(micros / kHour, "h");
  }
  return sign + withUnit(micros / kDay, "d");
}

std::string describeSize(size_t bytes) {
  constexpr auto kNames = std::to_array<std::string_view>({"B", "KiB", "MiB", "GiB", "TiB"});
  auto value = static_cast<double>(bytes);
  size_t unit = 0;
  for (; value >= kKiB && unit + 1 < kNames.size(); ++unit) {
    value /= kKiB;
  }
  return withUnit(value, kNames[unit]);
}

} // namespace warmgate
