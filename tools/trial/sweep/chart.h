#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace warmgate::trial {

// A line chart whose axes start at 0.
struct Chart {
  struct Line {
    std::string name;
    std::vector<std::pair<double, double>> points;
  };

  std::string title;
  std::string x_label;
  std::vector<Line> lines;
  std::optional<double> limit; // Drawn as a dashed level.

  // A <figure> with inline SVG. The page's style gives the classes `c0` to `c7` their colours.
  std::string html() const;
};

std::string escapeHtml(std::string_view text);

} // namespace warmgate::trial
