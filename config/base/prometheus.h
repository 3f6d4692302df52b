#pragma once

#include <optional>
#include <string_view>
#include <vector>

namespace warmgate {

// One line of a page in Prometheus's text format. It borrows from the page.
struct MetricSample {
  std::string_view series; // As the page spells it: `name{label="value"}`.
  double value = 0;

  std::string_view name() const { return series.substr(0, series.find('{')); }
  // Absent unless the label's value is a number.
  std::optional<double> label(std::string_view key) const;
};

// It skips comments, and lines that it cannot read.
std::vector<MetricSample> samplesIn(std::string_view page);

} // namespace warmgate
