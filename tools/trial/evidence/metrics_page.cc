#include "tools/trial/evidence/metrics_page.h"

#include <algorithm>

#include "config/base/prometheus.h"

namespace warmgate::trial {

MetricsPage::MetricsPage(std::string_view text) {
  for (const MetricSample& sample : samplesIn(text)) {
    values_[std::string(sample.series)] = sample.value;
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
