#include "tools/trial/reconcile/report.h"

#include <algorithm>
#include <span>

#include <fmt/core.h>

#include "config/base/json_build.h"
#include "journal/format/text.h"

namespace warmgate::trial {
namespace {

struct Heading {
  std::string_view key;
  std::string_view title;
};

constexpr std::array<Heading, 4> kHeadings = {{
    {"offers_without_record", "Offers with no record"},
    {"offers_with_several_records", "Offers with several records"},
    {"records_without_offer", "Records with no offer"},
    {"disagreements", "Disagreements"},
}};
constexpr size_t kMostPrinted = 20;

Json classesJson(const std::map<std::string, size_t>& classes) {
  Json json = jsonObject({});
  for (const auto& [name, count] : classes) {
    addMembers(json, {{name, count}});
  }
  return json;
}

Json findingJson(const Reconciliation::Finding& finding) {
  return jsonObject(
      {{"client_rid", finding.client_rid.empty() ? Json() : toJson(finding.client_rid)},
       {"detail", finding.detail}});
}

std::string classesText(std::string_view title, const std::map<std::string, size_t>& classes) {
  std::string text = classes.empty() ? "" : fmt::format("{}\n", title);
  for (const auto& [name, count] : classes) {
    text += fmt::format("  {:>8}  {}\n", count, journal::printable(name));
  }
  return text;
}

} // namespace

void Reconciliation::add(Problem problem, std::string client_rid, std::string detail) {
  Findings& found = findings[static_cast<size_t>(problem)];
  if (found.count++ < kMostListed) {
    found.listed.push_back({std::move(client_rid), std::move(detail)});
  }
}

size_t Reconciliation::problems() const {
  size_t count = 0;
  for (const Findings& found : findings) {
    count += found.count;
  }
  return count;
}

std::map<std::string, size_t> Reconciliation::classes(bool of_warmup) const {
  std::map<std::string, size_t> counts;
  for (const Classed& offer : offers) {
    if (offer.warmup == of_warmup) {
      ++counts[offer.terminal_class];
    }
  }
  return counts;
}

Json Reconciliation::json() const {
  Json json = jsonObject({{"trial_id", trial_id},
                          {"reconciled", problems() == 0},
                          {"problems", problems()},
                          {"metrics_checked", metrics_checked},
                          {"classes", classesJson(classes(false))},
                          {"warmup_classes", classesJson(classes(true))}});
  for (size_t kind = 0; kind < findings.size(); ++kind) {
    addMembers(json, {{kHeadings[kind].key, jsonList(findings[kind].listed, findingJson)}});
  }
  return json;
}

std::string Reconciliation::offerLines() const {
  std::string lines;
  for (const Classed& offer : offers) {
    lines += jsonObject({{"client_rid", offer.client_rid},
                         {"warmup", offer.warmup},
                         {"class", offer.terminal_class}})
                 .compact() +
             '\n';
  }
  return lines;
}

std::string Reconciliation::text() const {
  std::string text = classesText("Sent offers, by terminal class", classes(false)) +
                     classesText("Warm-up calls", classes(true));
  for (size_t kind = 0; kind < findings.size(); ++kind) {
    const auto& [count, listed] = findings[kind];
    const size_t printed = std::min(count, kMostPrinted);
    text += count > 0 ? fmt::format("{}: {}\n", kHeadings[kind].title, count) : "";
    for (const Finding& finding : std::span(listed).first(printed)) {
      text += fmt::format("  {}{}{}\n", journal::printable(finding.client_rid),
                          finding.client_rid.empty() ? "" : ": ",
                          journal::printable(finding.detail, journal::Backslashes::Kept));
    }
    text += count > printed ? fmt::format("  and {} more\n", count - printed) : "";
  }
  if (!metrics_checked) {
    text += "The metrics were not checked: the trial had no --admin\n";
  }
  return text + (problems() == 0
                     ? "Reconciled\n"
                     : fmt::format("Not reconciled: {}\n",
                                   journal::counted(static_cast<int64_t>(problems()), "problem")));
}

} // namespace warmgate::trial
