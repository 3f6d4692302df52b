#include "tools/trial/sweep/chart.h"

#include <algorithm>
#include <cmath>

#include <fmt/core.h>

namespace warmgate::trial {
namespace {

constexpr double kLeft = 52;
constexpr double kRight = 424;
constexpr double kTop = 10;
constexpr double kBottom = 190;
constexpr size_t kColours = 8;
constexpr size_t kMostMarkedPoints = 40;

// From 0 to a round number, in a few round steps.
class Axis {
public:
  Axis(double largest, double from, double to) : from_(from), to_(to) {
    const double rough = (largest > 0 ? largest : 1) / 5;
    const double power = std::pow(10, std::floor(std::log10(rough)));
    const double digit = rough / power;
    step_ = power * (digit <= 1 ? 1 : digit <= 2 ? 2 : digit <= 5 ? 5 : 10);
    steps_ = static_cast<int>(std::ceil(rough * 5 / step_ - 1e-9));
  }

  double place(double value) const { return from_ + (to_ - from_) * value / (step_ * steps_); }
  std::vector<double> ticks() const {
    std::vector<double> values;
    for (int tick = 0; tick <= steps_; ++tick) {
      values.push_back(tick * step_);
    }
    return values;
  }

private:
  double from_;
  double to_;
  double step_;
  int steps_;
};

std::string level(std::string_view style, double y) {
  return fmt::format(R"(<path class="{}" d="M{} {:.1f}H{}"/>)", style, kLeft, y, kRight);
}

std::string draw(const Chart::Line& line, size_t colour, const Axis& x, const Axis& y) {
  std::string points;
  std::string marks;
  for (const auto& [across, up] : line.points) {
    points += fmt::format("{:.1f},{:.1f} ", x.place(across), y.place(up));
    if (line.points.size() <= kMostMarkedPoints) {
      marks += fmt::format(
          R"(<circle cx="{:.1f}" cy="{:.1f}" r="3"><title>{:g}: {:.4g}</title></circle>)",
          x.place(across), y.place(up), across, up);
    }
  }
  return fmt::format(R"(<g class="c{}"><polyline points="{}"/>{}</g>)", colour, points, marks);
}

} // namespace

std::string Chart::html() const {
  double widest = 0;
  double highest = limit.value_or(0);
  for (const Line& line : lines) {
    for (const auto& [across, up] : line.points) {
      widest = std::max(widest, across);
      highest = std::max(highest, up);
    }
  }
  const Axis x(widest, kLeft, kRight);
  const Axis y(highest, kBottom, kTop);
  std::string svg;
  for (const double tick : y.ticks()) {
    svg += level("grid", y.place(tick)) +
           fmt::format(R"(<text x="{}" y="{:.1f}" text-anchor="end">{:g}</text>)", kLeft - 6,
                       y.place(tick) + 4, tick);
  }
  const auto below = [&svg](double across, double down, std::string_view text) {
    svg += fmt::format(R"(<text x="{:.1f}" y="{}" text-anchor="middle">{}</text>)", across,
                       kBottom + down, text);
  };
  for (const double tick : x.ticks()) {
    below(x.place(tick), 16, fmt::format("{:g}", tick));
  }
  below((kLeft + kRight) / 2, 34, escapeHtml(x_label));
  std::string legend;
  for (size_t at = 0; at < lines.size(); ++at) {
    svg += draw(lines[at], at % kColours, x, y);
    legend += fmt::format(R"(<span><b class="c{}">&#9679;</b> {}</span> )", at % kColours,
                          escapeHtml(lines[at].name));
  }
  if (limit) {
    svg += level("limit", y.place(*limit));
    legend += "<span>- - target</span>";
  }
  return fmt::format(R"(<figure><figcaption>{0}</figcaption><svg viewBox="0 0 440 230" role="img" )"
                     R"(aria-label="{0}">{1}</svg><p>{2}</p></figure>)"
                     "\n",
                     escapeHtml(title), svg, legend);
}

std::string escapeHtml(std::string_view text) {
  std::string escaped;
  for (const char c : text) {
    const bool is_markup = std::string_view("&<>\"'").find(c) != std::string_view::npos;
    escaped += is_markup ? fmt::format("&#{};", static_cast<int>(c)) : std::string(1, c);
  }
  return escaped;
}

} // namespace warmgate::trial
