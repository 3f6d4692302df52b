#include "config/base/prometheus.h"

#include <charconv>

#include "config/base/text.h"

namespace warmgate {
namespace {

std::optional<double> leadingNumber(std::string_view text) {
  double value = 0;
  const bool is_number = std::from_chars(text.begin(), text.end(), value).ec == std::errc();
  return is_number ? std::optional(value) : std::nullopt;
}

} // namespace

std::optional<double> MetricSample::label(std::string_view key) const {
  for (size_t at = series.find(key, 1); at != series.npos; at = series.find(key, at + 1)) {
    const std::string_view rest = series.substr(at + key.size());
    if ((series[at - 1] == '{' || series[at - 1] == ',') && rest.starts_with("=\"")) {
      return leadingNumber(rest.substr(2));
    }
  }
  return std::nullopt;
}

std::vector<MetricSample> samplesIn(std::string_view page) {
  std::vector<MetricSample> samples;
  while (!page.empty()) {
    const std::string_view line = page.substr(0, page.find('\n'));
    page.remove_prefix(std::min(line.size() + 1, page.size()));
    // A label's value may hold spaces, and a timestamp may follow the sample's.
    const size_t brace = line.rfind('}');
    const std::string_view series = line.substr(0, line.find(' ', brace == line.npos ? 0 : brace));
    const std::optional<double> value = leadingNumber(config::trim(line.substr(series.size())));
    if (value && !line.starts_with('#')) {
      samples.push_back({series, *value});
    }
  }
  return samples;
}

} // namespace warmgate
