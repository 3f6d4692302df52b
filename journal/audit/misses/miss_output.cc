// A report of misses, in words and in JSON.
#include <fmt/format.h>

#include "journal/audit/misses/miss_report.h"
#include "journal/audit/misses/miss_wording.h"
#include "journal/audit/wording.h"
#include "journal/format/text.h"

namespace warmgate::journal {
namespace {

const Missed& missedOf(const Missed& missed) {
  return missed;
}
const Missed& missedOf(const MissTally& tally) {
  return tally.all;
}
const Missed& missedOf(const RecurringEdit& edit) {
  return edit.missed;
}

template <typename Map>
std::vector<const typename Map::value_type*> dearest(const Map& all, size_t top) {
  std::vector<const typename Map::value_type*> sorted;
  sorted.reserve(all.size());
  for (const auto& entry : all) {
    sorted.push_back(&entry);
  }
  std::ranges::stable_sort(sorted, [](const auto* left, const auto* right) {
    return missedOf(left->second).isDearerThan(missedOf(right->second));
  });
  sorted.resize(std::min(sorted.size(), top));
  return sorted;
}

std::optional<int64_t> rounded(std::optional<Micros> micros) {
  return micros ? std::optional(wholeMicros(*micros)) : std::nullopt;
}

double percent(Micros part, Micros whole) {
  return static_cast<double>(100 * part / std::max<Micros>(whole, 1));
}

std::string sentenceOn(const EditPlace& place, const RecurringEdit& edit) {
  const bool is_scattered = place.stretch == EditPlace::kAnywhere && edit.missed.calls > 1;
  return fmt::format("Calls{} to {} differ {}{}, and {} {} that repeat. {}",
                     phrase(" of {}", printable(place.key)), printable(place.model),
                     is_scattered ? "in various messages, this one " : "", placeOf(edit.edit),
                     counted(edit.missed.tokens / edit.missed.calls, "token"),
                     place.kind == Edit::Kind::Unmarked ? "before" : "behind", adviceOn(edit.edit));
}

std::string row(const Missed& missed, const MissReport& report, std::string_view label) {
  return wrap(label, fmt::format("  {:>12} {:>4.0f}% {:>13} {:>8}  ", missed.tokens,
                                 percent(missed.tokens, report.total.all.tokens),
                                 dollars(rounded(missed.cost)), missed.calls));
}

std::string describeTables(const MissReport& report, size_t top) {
  std::string text = fmt::format("\n  {:>12} {:>5} {:>13} {:>8}\nBy cause\n", "tokens", "share",
                                 "extra cost", "calls");
  for (const auto* cause : dearest(report.total.causes, SIZE_MAX)) {
    text += row(cause->second, report,
                fmt::format("{}: {}", cause->first, meaningOfMiss(cause->first)));
  }
  for (const auto& [by, groups] : report.breakdowns) {
    text += fmt::format(
        "By {}{}\n", fmt::join(by.by, " and "),
        groups.size() > top ? fmt::format(", the dearest {} of {}", top, groups.size()) : "");
    for (const auto* group : dearest(groups, top)) {
      const auto main = dearest(group->second.causes, 1);
      text += row(group->second.all, report,
                  describe(group->first, by) + (main.empty() ? "" : ": most is " + main[0]->first));
    }
  }
  return text;
}

std::string describeEdits(const MissReport& report, size_t top) {
  std::string text;
  const auto edits = report.recurringEdits();
  for (const auto* each : dearest(edits, top)) {
    const RecurringEdit& edit = each->second;
    text += wrap(fmt::format("{}{} in {}, such as {}. {}", counted(edit.missed.tokens, "token"),
                             phrase(" and {}", dollars(rounded(edit.missed.cost))),
                             counted(edit.missed.calls, "call"), printable(edit.client_rid),
                             sentenceOn(each->first, edit)),
                 "  - ");
  }
  return phrase("\nThe dearest edits\n{}", text);
}

std::string describeCurve(const SizingCurve& curve) {
  std::string sizes = "  cache   ";
  std::string rates = "  hit rate";
  for (size_t point = 0; point < SizingCurve::kScales.size() && !curve.empty(); ++point) {
    sizes += fmt::format(" {:>6}x", SizingCurve::kScales[point]);
    rates += fmt::format(" {:>6.1f}%", 100 * curve.hitRate(point));
  }
  return curve.empty()
             ? ""
             : fmt::format("\nWith another size of cache at each engine, by estimate\n{}\n{}\n",
                           sizes, rates);
}

// Calls `visit(name, words, price)` for each other way to keep a provider's cache.
void forEachBill(const MissReport& report, const auto& visit) {
  const LifetimeBills& bills = report.bills;
  if (bills.empty() || report.has_renewals) {
    return;
  }
  visit("actual", "as it was", bills.actual());
  if (const std::optional<Micros> price = bills.forAnHour()) {
    visit("1h", "with a lifetime of an hour", *price);
  }
  for (size_t point = 0; point < LifetimeBills::kRenewals.size(); ++point) {
    const int most = LifetimeBills::kRenewals[point];
    visit(fmt::format("renew_{}", most), "with up to " + counted(most, "renewal"),
          bills.renewed(point));
  }
}

std::string describeBills(const MissReport& report) {
  std::string text;
  forEachBill(report, [&](std::string_view, std::string_view words, Micros price) {
    text += fmt::format("  {:>14} {:>4.0f}%  {}\n", dollars(wholeMicros(price)),
                        percent(price, report.bills.actual()), words);
  });
  return phrase("\nThe price of the prompts at providers, by estimate\n{}", text);
}

void write(JsonWriter& json, const Missed& missed) {
  json.integer("calls", missed.calls);
  json.integer("tokens", missed.tokens);
  json.integer("estimated_usd_micros", rounded(missed.cost));
}

void write(JsonWriter& json, const MissTally& tally) {
  write(json, tally.all);
  json.list("causes", dearest(tally.causes, SIZE_MAX), [&json](const auto* cause) {
    json.text("cause", cause->first);
    json.text("meaning", meaningOfMiss(cause->first));
    write(json, cause->second);
  });
}

void writeGroups(JsonWriter& json, const MissReport::Breakdown& breakdown, size_t top) {
  const std::vector<std::string>& facets = breakdown.by.by;
  json.list(fmt::format("by_{}", fmt::join(facets, "_")), dearest(breakdown.groups, top),
            [&](const auto* group) {
              for (size_t i = 0; i < facets.size(); ++i) {
                if (!group->first[i].empty()) {
                  json.text(facets[i], group->first[i]);
                }
              }
              write(json, group->second);
            });
}

} // namespace

std::string describe(const MissReport& report, size_t top) {
  const Missed& all = report.total.all;
  const std::string text = fmt::format(
      "{} missed the cache for {}, which is {:.1f}% of all prompt tokens.\n{}{}",
      counted(all.calls, "call"), counted(all.tokens, "token"),
      percent(all.tokens, report.input_tokens),
      phrase("They cost an estimated {} more than hits would have.\n", dollars(rounded(all.cost))),
      ifAny("{} of them are a belief, since the endpoint gave no count.\n",
            report.believed_tokens));
  return text + (all.calls > 0 ? describeTables(report, top) : "") + describeEdits(report, top) +
         describeCurve(report.curve) + describeBills(report);
}

void write(JsonWriter& json, const MissReport& report, size_t top) {
  json.integer("input_tokens", report.input_tokens);
  json.integer("believed_tokens", report.believed_tokens);
  write(json, report.total);
  for (const MissReport::Breakdown& breakdown : report.breakdowns) {
    writeGroups(json, breakdown, top);
  }
  const auto edits = report.recurringEdits();
  json.list("edits", dearest(edits, top), [&json](const auto* each) {
    const auto& [place, edit] = *each;
    json.text("key", place.key);
    json.text("model", place.model);
    json.text("part", kEditParts[static_cast<size_t>(edit.edit.part)]);
    write(json, edit.missed);
    json.text("client_rid", edit.client_rid);
    json.text("rid", edit.rid);
    json.text("advice", sentenceOn(place, edit));
  });
  json.array("curve", [&] {
    for (size_t point = 0; point < SizingCurve::kScales.size() && !report.curve.empty(); ++point) {
      json.item([&] {
        json.number("scale", SizingCurve::kScales[point]);
        json.number("hit_rate", report.curve.hitRate(point));
      });
    }
  });
  json.array("bills", [&] {
    forEachBill(report, [&json](std::string_view name, std::string_view words, Micros price) {
      json.item([&] {
        json.text("name", name);
        json.text("meaning", words);
        json.integer("estimated_usd_micros", wholeMicros(price));
      });
    });
  });
}

} // namespace warmgate::journal
