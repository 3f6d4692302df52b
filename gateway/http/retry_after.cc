#include "gateway/http/retry_after.h"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <string>

namespace warmgate::http {
namespace {

constexpr double kMaxSeconds = 24 * 60 * 60;

std::optional<double> numberIn(std::string_view text) {
  double number = 0;
  const auto read = std::from_chars(text.begin(), text.end(), number, std::chars_format::fixed);
  const bool whole = read.ec == std::errc() && read.ptr == text.end();
  return whole && std::isfinite(number) ? std::optional(number) : std::nullopt;
}

std::optional<std::time_t> dateIn(std::string_view text) {
  const std::string terminated(text);
  std::tm parts{};
  const char* rest = strptime(terminated.c_str(), "%a, %d %b %Y %H:%M:%S GMT", &parts);
  return rest != nullptr && *rest == '\0' ? std::optional(timegm(&parts)) : std::nullopt;
}

std::optional<double> secondsAsked(const Headers& headers, std::time_t now) {
  if (const auto millis = numberIn(headers.find("retry-after-ms").value_or(""))) {
    return *millis / 1e3;
  }
  const std::string_view text = headers.find("retry-after").value_or("");
  if (const auto date = dateIn(text)) {
    // The server's own clock, if it shows it, need not agree with ours.
    return std::difftime(*date, dateIn(headers.find("date").value_or("")).value_or(now));
  }
  return numberIn(text);
}

} // namespace

std::optional<Duration> retryAfter(const Headers& headers, std::time_t now) {
  const std::optional<double> seconds = secondsAsked(headers, now);
  if (!seconds) {
    return std::nullopt;
  }
  return Duration(std::llround(std::clamp(*seconds, 0.0, kMaxSeconds) * 1e6));
}

} // namespace warmgate::http
