// A report in words and in JSON.
#include <array>

#include <fmt/format.h>

#include "config/base/wall_time.h"
#include "journal/audit/csv.h"
#include "journal/audit/report/report.h"
#include "journal/audit/wording.h"
#include "journal/format/text.h"

namespace warmgate::journal {
namespace {

constexpr std::array<std::pair<std::string_view, int>, 4> kPercentiles{
    {{"p50", 50}, {"p90", 90}, {"p99", 99}, {"max", 100}}};

std::optional<int64_t> rounded(Micros micros, int64_t requests) {
  return requests > 0 ? std::optional(wholeMicros(micros)) : std::nullopt;
}

std::optional<int64_t> billedOf(const Spending& spending) {
  return spending.billed > 0 ? std::optional(spending.billed_usd_micros) : std::nullopt;
}

std::optional<int64_t> netSaving(const Tally& tally) {
  return rounded(tally.saved_estimate - tally.prewarm_spending.estimate,
                 tally.priced_savings + tally.prewarm_spending.estimated);
}

std::optional<int64_t> totalCost(const Tally& tally) {
  return rounded(tally.call_spending.estimate + tally.prewarm_spending.estimate,
                 tally.call_spending.estimated + tally.prewarm_spending.estimated);
}

int64_t netSavedTokens(const Tally& tally) {
  return tally.saved_tokens - tally.prewarm_spending.computed_tokens;
}

// A pre-warm without a burst has its cost counted, but not what it saves for later calls.
bool isLowerBound(const Tally& tally) {
  const auto for_bursts = tally.prewarm_causes.find(name(PrewarmCause::Burst));
  return tally.unknownSavings() > 0 || tally.prewarm_spending.usage_estimated > 0 ||
         tally.prewarms > (for_bursts != tally.prewarm_causes.end() ? for_bursts->second : 0);
}

// Collects the clauses of one line, and leaves out those that are empty.
class Clauses {
public:
  Clauses& add(const std::string& clause) {
    text_ += text_.empty() ? clause : phrase("; {}", clause);
    return *this;
  }

  Clauses& add(std::string_view pattern, int64_t count) { return add(ifAny(pattern, count)); }

  std::string as(std::string_view label) const {
    return wrap(text_, fmt::format("  {:15}", label));
  }

private:
  std::string text_;
};

std::string listed(const ByWord<int64_t>& counts) {
  std::vector<std::pair<std::string_view, int64_t>> sorted(counts.begin(), counts.end());
  std::ranges::stable_sort(sorted, std::greater(), [](const auto& each) { return each.second; });
  std::string text;
  for (const auto& [word, count] : sorted) {
    text += fmt::format("{}{} {}", text.empty() ? "" : ", ", count, printable(word));
  }
  return text;
}

std::string line(std::string_view label, const std::string& text) {
  return Clauses().add(text).as(label);
}

std::string describe(const Histogram& histogram) {
  std::string text;
  for (const auto& [label, percent] : kPercentiles) {
    if (const auto value = histogram.percentile(percent)) {
      text += fmt::format("{}{} {}", text.empty() ? "" : ", ", label,
                          describeDuration(Duration(*value)));
    }
  }
  return text.empty() ? "" : fmt::format("{} ({})", text, counted(histogram.count(), "call"));
}

Clauses describe(const TokenSums& sums) {
  return Clauses()
      .add("{} in", sums.input_tokens)
      .add("{} from cache", sums.cache_read_tokens)
      .add("{} into cache", sums.cache_write_tokens)
      .add("{} out", sums.output_tokens);
}

std::string describeSpending(std::string_view whose, const Spending& spending) {
  const auto part = [](std::optional<int64_t> micros, std::string_view how, int64_t requests) {
    return micros ? fmt::format("{} {} for {}", dollars(micros), how, requests) : "";
  };
  return describe(spending.reported).as(fmt::format("{} tokens", whose)) +
         describe(spending.estimated_beyond)
             .add("estimated for {}", spending.usage_estimated)
             .as("  unreported") +
         Clauses()
             .add(part(rounded(spending.estimate, spending.estimated), "estimated",
                       spending.estimated))
             .add(part(billedOf(spending), "billed", spending.billed))
             .add("no prices for {}", spending.unpriced)
             .add("unknown for {}", spending.unknown)
             .as(fmt::format("{} cost", whose));
}

std::string describe(const CacheHits& hits) {
  Clauses clauses;
  if (hits.input_tokens > 0) {
    const double share =
        static_cast<double>(hits.hit_tokens) / static_cast<double>(hits.input_tokens);
    clauses.add(fmt::format("{:.1f}% of input tokens, in {} of {}", 100 * share, hits.hit_calls,
                            counted(hits.calls, "call")));
  }
  if (hits.uncounted_calls > 0) {
    clauses.add(fmt::format("unknown for {}, whose engine gave no count: vLLM needs "
                            "--enable-prompt-tokens-details, and SGLang --enable-cache-report",
                            counted(hits.uncounted_calls, "call")));
  }
  return clauses.as("cache hits");
}

std::string describeTotalCost(const Tally& tally) {
  const std::string cost = dollars(totalCost(tally));
  return tally.cache.uncounted_calls > 0 && tally.withoutCost() == 0
             ? phrase("at most {} estimated, since unknown hits are priced as misses", cost)
             : phrase("{} estimated", cost);
}

std::string describeSavings(const Tally& tally) {
  if (tally.held_calls == 0 && tally.prewarms == 0) {
    return "";
  }
  const auto tokens = [](int64_t count, bool is_lower_bound) {
    return (is_lower_bound ? "at least " : "") + counted(count, "token");
  };
  // With a cost that is not known, the net saving has no lower bound.
  const int64_t unknown_costs = tally.prewarm_spending.unknown;
  return Clauses()
             .add(tokens(tally.saved_tokens, tally.unknownSavings() > 0))
             .add(phrase("{} estimated",
                         dollars(rounded(tally.saved_estimate, tally.priced_savings))))
             .add("not known in full for {} of the held calls", tally.unknownSavings())
             .as("holding saved") +
         Clauses()
             .add(tokens(netSavedTokens(tally), isLowerBound(tally) && unknown_costs == 0))
             .add(phrase("{} estimated", dollars(netSaving(tally))))
             .add("before {} unknown costs", unknown_costs)
             .as("net saving");
}

std::string describe(const Tally& tally) {
  Clauses waits;
  for (const auto& [reason, wait] : tally.waits) {
    waits.add(fmt::format("{} {} over {}", printable(reason),
                          describeDuration(Duration(wait.total_us)), counted(wait.calls, "call")));
  }
  return line("calls", std::to_string(tally.calls) + phrase(": {}", listed(tally.terminals))) +
         line("reasons", listed(tally.reasons)) +
         Clauses().add("{}", tally.at_fallback).as("fell back") +
         line("total time", describe(tally.total_us)) +
         line("first token", describe(tally.ttft_us)) + line("per token", describe(tally.tpot_us)) +
         waits.as("waits") + line("gate", listed(tally.verdicts)) + describe(tally.cache) +
         describeSpending("call", tally.call_spending) +
         line("pre-warms", std::to_string(tally.prewarms) +
                               phrase(": {}", listed(tally.prewarm_endings)) +
                               phrase("; causes: {}", listed(tally.prewarm_causes))) +
         describeSpending("warming", tally.prewarm_spending) +
         line("total cost", describeTotalCost(tally)) + describeSavings(tally);
}

// The sides of a canary, one in each line.
std::string compareVariants(const Report& report) {
  constexpr std::string_view kLine = "  {:>7} {:>7} {:>9} {:>9} {:>9} {:>9} {:>6} {:>11}  {}\n";
  const auto percent = [](int64_t part, int64_t whole) {
    return whole > 0 ? fmt::format("{:.1f}%",
                                   100 * static_cast<double>(part) / static_cast<double>(whole))
                     : "";
  };
  const auto time = [](const Histogram& times, int rank) {
    const auto micros = times.percentile(rank);
    return micros ? describeDuration(Duration(*micros)) : "";
  };
  std::string text = fmt::format(kLine, "calls", "not ok", "fell back", "ttft p50", "ttft p90",
                                 "tpot p50", "hits", "a call", "");
  for (const auto& [group, tally] : report.groups) {
    const auto ok = tally.terminals.find(name(Terminal::Ok));
    const Spending& spending = tally.call_spending;
    text += fmt::format(
        kLine, tally.calls,
        percent(tally.calls - (ok != tally.terminals.end() ? ok->second : 0), tally.calls),
        percent(tally.at_fallback, tally.calls), time(tally.ttft_us, 50), time(tally.ttft_us, 90),
        time(tally.tpot_us, 50), percent(tally.cache.hit_tokens, tally.cache.input_tokens),
        dollars(rounded(spending.estimate / std::max<int64_t>(spending.estimated, 1),
                        spending.estimated)),
        describe(group, report.selection));
  }
  return "\nSide by side\n" + text;
}

void write(JsonWriter& json, std::string_view name, const ByWord<int64_t>& counts) {
  json.object(name, [&] {
    for (const auto& [word, count] : counts) {
      json.integer(word, count);
    }
  });
}

void write(JsonWriter& json, std::string_view name, const Histogram& histogram) {
  json.object(name, [&] {
    json.integer("count", histogram.count());
    for (const auto& [label, percent] : kPercentiles) {
      json.integer(label, histogram.percentile(percent));
    }
  });
}

void write(JsonWriter& json, const TokenSums& sums) {
  json.integer("input_tokens", sums.input_tokens);
  json.integer("output_tokens", sums.output_tokens);
  json.integer("cache_read_tokens", sums.cache_read_tokens);
  json.integer("cache_write_tokens", sums.cache_write_tokens);
}

void write(JsonWriter& json, const Spending& spending) {
  json.object("usage", [&] { write(json, spending.reported); });
  json.object("unreported", [&] {
    json.integer("count", spending.usage_estimated);
    write(json, spending.estimated_beyond);
  });
  json.object("cost", [&] {
    json.integer("estimated_usd_micros", rounded(spending.estimate, spending.estimated));
    json.integer("estimated", spending.estimated);
    json.integer("billed_usd_micros", billedOf(spending));
    json.integer("billed", spending.billed);
    json.integer("unpriced", spending.unpriced);
    json.integer("unknown", spending.unknown);
  });
}

void writeCalls(JsonWriter& json, const Tally& tally) {
  json.integer("count", tally.calls);
  json.integer("at_fallback", tally.at_fallback);
  write(json, "terminal", tally.terminals);
  write(json, "reason", tally.reasons);
  write(json, "gate", tally.verdicts);
  write(json, "total_us", tally.total_us);
  write(json, "ttft_us", tally.ttft_us);
  write(json, "tpot_us", tally.tpot_us);
  json.object("waits", [&] {
    for (const auto& each : tally.waits) {
      json.object(each.first, [&] {
        json.integer("calls", each.second.calls);
        json.integer("total_us", each.second.total_us);
      });
    }
  });
  json.object("cache", [&] {
    json.integer("reporting_calls", tally.cache.calls);
    json.integer("reporting_input_tokens", tally.cache.input_tokens);
    json.integer("hit_calls", tally.cache.hit_calls);
    json.integer("hit_tokens", tally.cache.hit_tokens);
    json.integer("uncounted_calls", tally.cache.uncounted_calls);
  });
  write(json, tally.call_spending);
}

} // namespace

void write(JsonWriter& json, const Tally& tally) {
  json.object("calls", [&] { writeCalls(json, tally); });
  json.object("prewarms", [&] {
    json.integer("count", tally.prewarms);
    write(json, "cause", tally.prewarm_causes);
    write(json, "ended", tally.prewarm_endings);
    write(json, tally.prewarm_spending);
  });
  json.integer("estimated_usd_micros", totalCost(tally));
  json.object("savings", [&] {
    json.integer("tokens", tally.saved_tokens);
    json.integer("net_tokens", netSavedTokens(tally));
    json.integer("estimated_usd_micros", rounded(tally.saved_estimate, tally.priced_savings));
    json.integer("net_estimated_usd_micros", netSaving(tally));
    json.integer("unknown", tally.unknownSavings());
    json.boolean("lower_bound", isLowerBound(tally));
  });
}

std::string describe(const Report& report) {
  const Period& period = report.selection.period;
  std::string chosen;
  for (const auto& [facet, globs] : report.selection.only) {
    chosen += phrase(" with " + facet + " {}", printable(fmt::to_string(fmt::join(globs, " or "))));
  }
  std::string text = fmt::format(
      "All calls{}{}{}\n{}", chosen, phrase(" from {}", isoTime(period.since_us.value_or(-1))),
      phrase(" until {}", isoTime(period.until_us.value_or(-1))), describe(report.total));
  text += Clauses()
              .add("{} begun with no ending yet", report.calls_without_ending)
              .add("{} dropped from the journal", report.records_dropped)
              .add("{} unreadable", static_cast<int64_t>(report.flaws.unreadable_lines))
              .add(report.flaws.seq_breaks > 0
                       ? "whatever is missing at " + counted(report.flaws.seq_breaks, "break") +
                             " in seq"
                       : "")
              .add(phrase("all before {}, where the files now start",
                          report.starts_at_us > 0 ? isoTime(report.starts_at_us) : ""))
              .as("left out");
  text += Clauses()
              .add("{} of the endings reached the client as journal_unavailable",
                   report.endings_withheld)
              .as("withheld");
  for (const auto& [name, tally] : report.groups) {
    text += '\n' + wrap(describe(name, report.selection), "") + describe(tally);
  }
  text += std::ranges::count(report.selection.by, "variant") > 0 ? compareVariants(report) : "";
  return text + "\nAn estimate comes from the prices journaled at the time. It is not a bill.\n";
}

std::string toCsv(const Report& report) {
  std::string csv;
  for (const std::string& facet : report.selection.by) {
    csv += facet + ',';
  }
  csv += "calls,prewarms,input_tokens,cache_read_tokens,cache_write_tokens,output_tokens,"
         "estimated_usd,without_cost,without_cache_count\r\n";
  const auto add = [&csv](const GroupName& name, const Tally& tally) {
    const Spending& calls = tally.call_spending;
    const Spending& prewarms = tally.prewarm_spending;
    const auto sum = [&](int64_t TokenSums::*kind) {
      int64_t tokens = 0;
      for (const TokenSums* sums : {&calls.reported, &calls.estimated_beyond, &prewarms.reported,
                                    &prewarms.estimated_beyond}) {
        addTo(tokens, sums->*kind);
      }
      return tokens;
    };
    for (const std::string& value : name) {
      csv += csvText(value) + ',';
    }
    std::string cost = dollars(totalCost(tally));
    std::erase(cost, '$');
    csv += fmt::format("{},{},{},{},{},{},{},{},{}\r\n", tally.calls, tally.prewarms,
                       sum(&TokenSums::input_tokens), sum(&TokenSums::cache_read_tokens),
                       sum(&TokenSums::cache_write_tokens), sum(&TokenSums::output_tokens), cost,
                       tally.withoutCost(), tally.cache.uncounted_calls);
  };
  for (const auto& [name, tally] : report.groups) {
    add(name, tally);
  }
  if (report.selection.by.empty()) {
    add({}, report.total);
  }
  return csv;
}

std::string toJson(const Report& report) {
  JsonWriter json;
  json.integer("since_us", report.selection.period.since_us);
  json.integer("until_us", report.selection.period.until_us);
  json.object("total", [&] { write(json, report.total); });
  json.list("groups", report.groups, [&](const auto& group) {
    for (size_t i = 0; i < group.first.size(); ++i) {
      if (!group.first[i].empty()) {
        json.text(report.selection.by[i], group.first[i]);
      }
    }
    write(json, group.second);
  });
  json.integer("calls_without_ending", report.calls_without_ending);
  json.integer("endings_withheld", report.endings_withheld);
  json.integer("records_dropped", report.records_dropped);
  json.integer("unreadable_lines", report.flaws.unreadable_lines);
  json.integer("seq_breaks", report.flaws.seq_breaks);
  if (report.starts_at_us > 0) {
    json.integer("removed_before_us", report.starts_at_us);
  }
  return printableLine(json);
}

} // namespace warmgate::journal
