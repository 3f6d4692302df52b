#pragma once

#include <functional>
#include <initializer_list>
#include <map>
#include <optional>
#include <string>
#include <string_view>

namespace warmgate::trial {

// A page in Prometheus's text format.
class MetricsPage {
public:
  explicit MetricsPage(std::string_view text);

  // `series` is as the page spells it: `name{label="value"}`.
  std::optional<double> value(std::string_view series) const;
  // Of all series with any of these names, and with this `label="value"`. Absent if there are none.
  std::optional<double> sum(std::initializer_list<std::string_view> names,
                            std::string_view label = {}) const;

private:
  std::map<std::string, double, std::less<>> values_;
};

} // namespace warmgate::trial
