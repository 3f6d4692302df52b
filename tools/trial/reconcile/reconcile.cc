#include "tools/trial/reconcile/reconcile.h"

#include <algorithm>
#include <fstream>
#include <thread>

#include <fmt/core.h>

#include "config/base/wall_time.h"
#include "journal/audit/report/period.h"
#include "journal/codes.h"
#include "journal/reader/reader.h"
#include "tools/trial/evidence/folder.h"
#include "tools/trial/evidence/metrics_page.h"
#include "tools/trial/evidence/state_recorder.h"
#include "tools/trial/reconcile/join.h"
#include "tools/trial/summary.h"

namespace warmgate::trial {
namespace {

using Problem = Reconciliation::Problem;
using std::filesystem::path;

// How far the client's clock may be from a gateway's.
constexpr int64_t kClockSkewMicros = Duration(std::chrono::hours(24)).count();
// A gateway writes a record within a tenth of this.
constexpr Duration kWritingTime = std::chrono::seconds(1);
constexpr size_t kMaxRowBytes = 64 * kKiB;

Result<void> readRows(const path& file, bool warmup, const Json& offered, std::vector<Record>& rows,
                      Reconciliation& result) {
  std::ifstream lines(file);
  std::string line(kMaxRowBytes, '\0');
  const size_t before = rows.size();
  for (size_t number = 1; lines.getline(line.data(), kMaxRowBytes); ++number) {
    if (auto row = parseRecord(line.c_str())) {
      row->warmup = warmup;
      rows.push_back(std::move(*row));
    } else {
      result.add(Problem::Disagreement, "",
                 fmt::format("{}, line {}: {}", file.filename().string(), number, row.error()));
    }
  }
  if (!lines.eof()) {
    return fail(fmt::format("cannot read {}, or a line of it is too long", file.string()));
  }
  if (offered.count() != rows.size() - before) {
    result.add(Problem::Disagreement, "",
               fmt::format("{} has {} rows for {} offers", file.filename().string(),
                           rows.size() - before, offered.compact()));
  }
  return {};
}

// Compares numbers by value, not by spelling.
bool isSame(const Json& a, const Json& b) {
  if (a.is(Json::Kind::Object)) {
    return a.items.size() == b.items.size() &&
           std::ranges::all_of(a.items,
                               [&b](const Json& member) { return isSame(member, b[member.key]); });
  }
  return a.kind == b.kind && (a.text == b.text || (a.number() && a.number() == b.number()));
}

// The summary is what people quote, so it must follow from the rows.
void checkSummary(const Json& summary, const std::vector<Record>& rows, Reconciliation& result) {
  const Slo slo = Slo::ofJson(summary["target"]);
  Summary rebuilt{.interrupted = summary["interrupted"].isTrue()};
  for (const Record& row : rows) {
    (row.warmup ? rebuilt.warmup : rebuilt.measured).add(row, slo);
  }
  const Json figures = figuresJson(rebuilt, slo);
  for (const Json& figure : figures.items) {
    if (const Json& stated = summary[figure.key]; !isSame(stated, figure)) {
      result.add(Problem::Disagreement, "",
                 fmt::format("{}: the summary has {}, and the rows {}", figure.key,
                             stated.compact(), figure.compact()));
    }
  }
}

Ending endingOf(const journal::ParsedRecord& record) {
  const auto total_us = record["total_us"].integer();
  const auto ttft_us = record["ttft_us"].integer();
  const journal::Field usage = record["usage"];
  return {.client_rid = std::string(record["client_rid"].text()),
          .terminal = std::string(record["terminal"].text()),
          .reason = std::string(record["reason"].text()),
          .status = record["status"].integer(),
          .total = total_us ? std::optional(Duration(*total_us)) : std::nullopt,
          .ttft = ttft_us ? std::optional(Duration(*ttft_us)) : std::nullopt,
          .input_tokens = usage["input_tokens"].integer(),
          .cached_tokens = usage["cache_read_tokens"].integer(),
          .output_tokens = usage["output_tokens"].integer()};
}

// Adds the trial's endings, and those of others' calls that ended between its first record and its
// last. That span is in the journal's own order, so it needs no clocks to agree.
Result<void> readEndings(const path& dir, const journal::Period& period, std::string_view trial_id,
                         std::vector<Ending>& endings, Reconciliation& result) {
  const auto files = journal::journalFiles(dir);
  if (!files) {
    return fail(files.error());
  }
  const journal::Paths wanted = journal::filesOf(period, *files);
  const auto is_ours = [trial_id](const journal::ParsedRecord& record) {
    return record["client_rid"].text().starts_with(trial_id);
  };
  int64_t last_seq = -1;
  const auto flaws = journal::readInOrder(*files, wanted, [&](const journal::ParsedRecord& record) {
    last_seq = is_ours(record) ? record.seq() : last_seq;
    return true;
  });
  if (!flaws) {
    return fail(flaws.error());
  }
  if (flaws->seq_breaks + flaws->unreadable_lines > 0) {
    result.add(Problem::Disagreement, "",
               fmt::format("{} has missing, repeated or unreadable records; run journal verify",
                           dir.string()));
  }
  bool begun = false;
  const auto collect = [&](const journal::ParsedRecord& record) {
    if (record.seq() > last_seq) {
      return false;
    }
    begun = begun || is_ours(record);
    if (begun && record.kind() == "call_ended") {
      endings.push_back(endingOf(record));
    } else if (begun && record.kind() == "ending_withheld") {
      const auto ending = std::ranges::find(endings.rbegin(), endings.rend(),
                                            record["client_rid"].text(), &Ending::client_rid);
      if (ending != endings.rend()) {
        ending->withheld = true;
      }
    }
    return true;
  };
  return journal::readRecords(wanted, collect).map([](uint64_t) {});
}

std::map<std::string, double> expectedGrowth(const std::vector<Ending>& endings) {
  const auto calls = [](std::string_view terminal) {
    return fmt::format(R"(warmgate_requests_total{{terminal="{}"}})", terminal);
  };
  std::map<std::string, double> growth;
  for (size_t terminal = 0; terminal < journal::kTerminalCount; ++terminal) {
    growth[calls(name(static_cast<journal::Terminal>(terminal)))] = 0;
  }
  double& input = growth[R"(warmgate_tokens_total{kind="input"})"];
  double& cached = growth[R"(warmgate_tokens_total{kind="cache_read"})"];
  double& output = growth[R"(warmgate_tokens_total{kind="output"})"];
  for (const Ending& ending : endings) {
    ++growth[calls(ending.terminal)];
    input += static_cast<double>(ending.input_tokens.value_or(0));
    cached += static_cast<double>(ending.cached_tokens.value_or(0));
    output += static_cast<double>(ending.output_tokens.value_or(0));
  }
  return growth;
}

void checkMetrics(const path& folder, size_t gateways, const std::vector<Ending>& endings,
                  Reconciliation& result) {
  std::vector<std::pair<MetricsPage, MetricsPage>> pages;
  for (size_t at = 0; at < gateways; ++at) {
    const auto before = readFile(folder / metricsFile("before", "gateway", at));
    const auto after = readFile(folder / metricsFile("after", "gateway", at));
    if (!before || !after) {
      result.add(Problem::Disagreement, "", before ? after.error() : before.error());
      return;
    }
    pages.emplace_back(*before, *after);
  }
  for (const auto& [series, expected] : expectedGrowth(endings)) {
    double grown = 0;
    for (const auto& [before, after] : pages) {
      grown += after.value(series).value_or(0) - before.value(series).value_or(0);
    }
    if (grown != expected) {
      result.add(Problem::Disagreement, "",
                 fmt::format("{} grew by {}, and the journals have {}", series, grown, expected));
    }
  }
}

Result<Reconciliation> reconcileOnce(const path& folder, const Json& manifest,
                                     const journal::Period& period,
                                     const std::vector<path>& journals) {
  const auto summary = readJsonFile(folder / kSummaryFile);
  if (!summary) {
    return fail(summary.error());
  }
  const size_t gateways = manifest["gateways"].items.size();
  Reconciliation result{.trial_id = manifest["trial_id"].text, .metrics_checked = gateways > 0};
  std::vector<Record> rows;
  std::vector<Ending> endings;
  auto read =
      readRows(folder / kWarmupFile, true, manifest["warmup"]["offered"], rows, result)
          .and_then([&] {
            return readRows(folder / kRequestsFile, false, (*summary)["offered"], rows, result);
          });
  for (const path& dir : journals) {
    read =
        read.and_then([&] { return readEndings(dir, period, result.trial_id, endings, result); });
  }
  return read.map([&] {
    join(rows, endings, result);
    checkSummary(*summary, rows, result);
    if (result.metrics_checked) {
      checkMetrics(folder, gateways, endings, result);
    }
    return std::move(result);
  });
}

} // namespace

Result<void> checkJournals(const std::vector<path>& journals) {
  for (const path& dir : journals) {
    if (const auto files = journal::journalFiles(dir); !files) {
      return fail(files.error());
    }
  }
  return journal::checkDistinct(journals);
}

Result<Reconciliation> reconcile(const path& folder, const std::vector<path>& journals) {
  const auto manifest = readJsonFile(folder / kManifestFile);
  if (!manifest) {
    return fail(manifest.error());
  }
  const auto began_us = parseMoment((*manifest)["began_at"].text, 0);
  const auto ended_us = parseMoment((*manifest)["ended_at"].text, 0);
  if (!began_us || !ended_us || (*manifest)["trial_id"].text.empty()) {
    return fail((folder / kManifestFile).string() + " is not the manifest of a trial");
  }
  const journal::Period period{*began_us - kClockSkewMicros, *ended_us + kClockSkewMicros};
  const bool is_fresh = Duration(wallMicros() - *ended_us) < kWritingTime;
  auto result = reconcileOnce(folder, *manifest, period, journals);
  if (is_fresh && result && result->of(Problem::NoRecord).count > 0) {
    std::this_thread::sleep_for(kWritingTime);
    return reconcileOnce(folder, *manifest, period, journals);
  }
  return result;
}

} // namespace warmgate::trial
