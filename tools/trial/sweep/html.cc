#include "tools/trial/sweep/html.h"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <functional>

#include <fmt/core.h>

#include "tools/trial/sweep/chart.h"

namespace warmgate::trial {
namespace {

constexpr std::string_view kHead = R"(<!doctype html>
<html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>Acceptance record</title>
<style>
:root { color-scheme: light dark; font: 15px/1.5 system-ui, sans-serif }
body { max-width: 62rem; margin: 2rem auto; padding: 0 1rem }
table { border-collapse: collapse }
th, td { text-align: left; vertical-align: top; padding: .2rem 1rem .2rem 0;
         border-bottom: 1px solid #8884; overflow-wrap: anywhere }
th { overflow-wrap: normal }
.charts { display: grid; grid-template-columns: repeat(auto-fill, minmax(22rem, 1fr)); gap: 1rem }
figure { margin: 1rem 0 0 } figcaption { font-weight: 600 } figure p { margin: 0; font-size: 13px }
text, circle { fill: currentColor; font-size: 11px }
polyline { fill: none; stroke: currentColor; stroke-width: 2 }
.grid { stroke: #8884 } .limit { stroke: currentColor; stroke-dasharray: 5 4 }
.c0 { color: #2a7de1 } .c1 { color: #e07b00 } .c2 { color: #1a9e6e } .c3 { color: #d6456b }
.c4 { color: #8e63ce } .c5 { color: #a0722d } .c6 { color: #16a2b8 } .c7 { color: #888 }
</style>
)";
constexpr std::string_view kRateLabel = "offers a second";

using Figure = std::function<std::optional<double>(const Json& summary)>;

std::string element(std::string_view tag, std::string_view text) {
  return fmt::format("<{0}>{1}</{0}>", tag, escapeHtml(text));
}

// Nulls are left out, so that settings which do not apply take no room.
std::string plain(const Json& value) {
  if (value.items.empty()) {
    return value.text;
  }
  const bool named = value.is(Json::Kind::Object);
  const std::string separator = named ? ", " : "; ";
  std::string text;
  for (const Json& item : value.items) {
    if (!item.isNull()) {
      text += (text.empty() ? "" : separator) + (named ? item.key + " " : "") + plain(item);
    }
  }
  return text;
}

std::string number(const Json& value, double scale = 1) {
  return value.number() ? fmt::format("{:.4g}", *value.number() * scale) : "";
}

std::string row(std::string_view cell_tag, std::initializer_list<std::string> cells) {
  std::string html = "<tr>";
  for (const std::string& cell : cells) {
    html += element(cell_tag, cell);
  }
  return html + "</tr>\n";
}

std::string factsTable(const Json& record) {
  std::string html = "<h2>What was tested</h2>\n<table>\n";
  const auto fact = [&html](std::string_view label, const Json& value, std::string_view if_none) {
    const std::string text = plain(value);
    html +=
        "<tr>" + element("th", label) + element("td", text.empty() ? if_none : text) + "</tr>\n";
  };
  fact("Target", record["target"], "");
  fact("Request shape", record["shape"], "");
  fact("Mean tokens, as the server counted", record["mean_tokens"], "no rate was accepted");
  fact("URL", record["urls"], "");
  fact("Network route", record["network_route"], "not stated");
  fact("Gateway", record["gateways"], "not known: there was no --admin");
  fact("Journal", record["journals"], "none, so no point was reconciled");
  fact("Preflight before", record["preflight"]["before"], "not run");
  fact("Preflight after", record["preflight"]["after"], "not run");
  fact("Tool", record["tool"], "");
  fact("Began", record["began_at"], "");
  fact("Ended", record["ended_at"], "");
  return html + "</table>\n";
}

std::string pointsTable(const std::vector<Json>& points) {
  std::string html =
      "<h2>Rates</h2>\n<table>\n" +
      row("th", {"Rate", "Attainment (%)", "Completed", "TTFT p50 (s)", "TTFT p99 (s)",
                 "TPOT p99 (s)", "Reconciled", "Result", "Evidence"});
  for (const Json& point : points) {
    const Json& summary = point["summary"];
    const Json& reconciled = point["reconciled"];
    html += row("td", {number(point["rate"]), number(summary["attainment"], 100),
                       summary["completed"].text + " of " + summary["offered"].text,
                       number(summary["ttft_s"]["p50"]), number(summary["ttft_s"]["p99"]),
                       number(summary["tpot_s"]["p99"]),
                       reconciled.isNull()   ? "not checked"
                       : reconciled.isTrue() ? "yes"
                                             : "no",
                       point["passed"].isTrue() ? "passed" : plain(point["faults"]),
                       point["folder"].text});
  }
  return html + "</table>\n";
}

Chart::Line lineOf(std::string name, const std::vector<Json>& points, const Figure& figure) {
  Chart::Line line{.name = std::move(name)};
  for (const Json& point : points) {
    if (const auto value = figure(point["summary"])) {
      line.points.emplace_back(point["rate"].number().value_or(0), *value);
    }
  }
  return line;
}

std::string rateCharts(const std::vector<Json>& points, const Json& target) {
  const auto member = [&points](std::string name, std::string_view key) {
    return lineOf(std::move(name), points,
                  [key](const Json& summary) { return summary[key].number(); });
  };
  const auto percentiles = [&points](std::string_view key) {
    std::vector<Chart::Line> lines;
    for (const char* rank : {"p50", "p90", "p99"}) {
      lines.push_back(
          lineOf(rank, points, [&](const Json& summary) { return summary[key][rank].number(); }));
    }
    return lines;
  };
  const auto chart = [](std::string title, std::vector<Chart::Line> lines, const Json& limit) {
    return Chart{std::move(title), std::string(kRateLabel), std::move(lines), limit.number()}
        .html();
  };
  return chart("Attainment", {member("share of all offers", "attainment")}, target["attainment"]) +
         chart("Calls a second",
               {member("completed", "completed_per_s"),
                member("within the limits", "qualified_per_s")},
               {}) +
         chart("TTFT (s)", percentiles("ttft_s"), target["ttft_s"]) +
         chart("TPOT (s)", percentiles("tpot_s"), target["tpot_s"]);
}

// A series that stays at 0 is left out. Prometheus writes its values as strings, NaN too.
std::string panelChart(const Json& panel, double start_s) {
  Chart chart{.title = panel["title"].text, .x_label = "seconds into the sweep"};
  for (const Json& series : panel["series"].items) {
    const Json& labels = series["metric"];
    Chart::Line line{.name = labels.items.empty() ? "all" : labels.items.front().text};
    for (const Json& sample : series["values"].items) {
      const std::string& text = sample.item(1).text;
      double value = NAN;
      std::from_chars(text.data(), text.data() + text.size(), value);
      if (std::isfinite(value)) {
        line.points.emplace_back(sample.item(0).number().value_or(start_s) - start_s, value);
      }
    }
    if (std::ranges::any_of(line.points, [](const auto& point) { return point.second != 0; })) {
      chart.lines.push_back(std::move(line));
    }
  }
  return chart.html();
}

std::string evidenceTable(const Json& files) {
  std::string html = "<h2>Evidence</h2>\n<details><summary>Files, by their paths from this "
                     "one</summary><table>\n" +
                     row("th", {"Path", "SHA-256"});
  for (const Json& file : files.items) {
    html += row("td", {file["path"].text, file["sha256"].text});
  }
  return html + "</table></details>\n";
}

} // namespace

std::string reportHtml(const Json& acceptance, const Json& dashboard) {
  std::vector<Json> points = acceptance["points"].items;
  std::ranges::sort(points, {}, [](const Json& point) { return point["rate"].number(); });
  std::string html(kHead);
  html += element("h1", acceptance["accepted"].isTrue()
                            ? fmt::format("Accepted at {} {}", acceptance["rate"].text, kRateLabel)
                            : "Not accepted");
  for (const char* list : {"faults", "remarks"}) {
    for (const Json& line : acceptance[list].items) {
      html += element("p", line.text);
    }
  }
  html += factsTable(acceptance) + pointsTable(points);
  html += R"(<div class="charts">)" + rateCharts(points, acceptance["target"]) + "</div>\n";
  if (!dashboard.isNull()) {
    html += R"(<h2>The gateway's own metrics</h2><div class="charts">)";
    for (const Json& panel : dashboard["panels"].items) {
      html += panelChart(panel, dashboard["start"].number().value_or(0));
    }
    html += "</div>\n";
  }
  return html + evidenceTable(acceptance["evidence"]) + "</html>\n";
}

} // namespace warmgate::trial
