#include "tools/trial/evidence/metrics_page.h"

#include <algorithm>
#include <charconv>

#include "config/base/text.h"

namespace warmgate::trial {

MetricsPage::MetricsPage(std::string_view text) {
  while (!text.empty()) {
    const std::string_view line = text.substr(0, text.find('\n'));
    text.remove_prefix(std::min(line.size() + 1, text.size()));
    // A label's value may hold spaces, and a timestamp may follow the sample's.
    const size_t brace = line.rfind('}');
    const std::string_view series = line.substr(0, line.find(' ', brace == line.npos ? 0 : brace));
    const std::string_view rest = config::trim(line.substr(series.size()));
    double number = 0;
    if (!line.starts_with('#') &&
        std::from_chars(rest.data(), rest.data() + rest.size(), number).ec == std::errc()) {
      values_[std::string(series)] = number;
    }
  }
}

std::optional<double> MetricsPage::value(std::string_view series) const {
  const auto found = values_.find(series);
  return found != values_.end() ? std::optional(found->second) : std::nullopt;
}

std::optional<double> MetricsPage::sum(std::initializer_list<std::string_view> names,
                                       std::string_view label) const {
  std::optional<double> total;
  for (const auto& [series, number] : values_) {
    const std::string_view name = std::string_view(series).substr(0, series.find('{'));
    if (std::ranges::find(names, name) != names.end() && series.find(label) != series.npos) {
      total = total.value_or(0) + number;
    }
  }
  return total;
}

} // namespace warmgate::trial
