#include "journal/audit/export/tables.h"

#include <algorithm>
#include <map>

#include "journal/audit/counting.h"
#include "journal/audit/export/rows.h"
#include "journal/format/drop_note.h"
#include "journal/reader/reader.h"

namespace warmgate::journal {
namespace {

// Gathers the records of one journal that make a row together.
class Tabulator {
public:
  Tabulator(std::string dir, const RowVisitor& visit) : dir_(std::move(dir)), visit_(visit) {}

  Result<Flaws> read(const Paths& files) {
    return findWithheld(files)
        .and_then([&](uint64_t) {
          return readInOrder(files, files,
                             [this](const ParsedRecord& record) { return add(record); });
        })
        .and_then([this](const Flaws& flaws) {
          finish();
          return outcome_.map([flaws] { return flaws; });
        });
  }

private:
  struct Prewarm {
    ParsedRecord began;
    ParsedRecord ended;
    ParsedRecord cost;
  };

  // These come after the endings that they correct, and a row is written only once.
  Result<uint64_t> findWithheld(const Paths& files) {
    constexpr std::string_view kKind = "ending_withheld";
    return readRecords(
        files,
        [&](const ParsedRecord& record) {
          if (record.kind() == kKind) {
            withheld_.emplace(record["rid"].text(), true);
          }
          return true;
        },
        [&](const Line& line) { return line.text.find("_withheld") != std::string_view::npos; });
  }

  void emit(Table table, const Row& row) {
    outcome_ = outcome_.and_then([&] { return visit_(table, row); });
  }

  bool add(const ParsedRecord& record) {
    emit(Table::Events, eventRow(dir_, record));
    countInRun(record);
    const std::string_view kind = record.kind();
    if (kind == "call_began") {
      open_calls_.emplace(record["rid"].text(), record.line());
    } else if (kind == "call_ended") {
      endCall(record);
    } else if (kind == "prefix_held") {
      emit(Table::Waits, waitRow(record, kind, record["waited_us"]));
    }
    if (kind == "prewarm_began" || kind == "prewarm_ended" || record["sent"]) {
      addToPrewarm(record);
    }
    if (open_calls_.size() + prewarms_.size() > kMaxFollowed) {
      outcome_ = fail("the journal has more calls open at once than can be exported");
    }
    return outcome_.has_value();
  }

  void countInRun(const ParsedRecord& record) {
    if (runs_.empty() || runs_.back().id != record.run()) {
      const bool opens = record.kind() == "run_opened";
      runs_.push_back({.id = std::string(record.run()),
                       .version = std::string(record["version"].text()),
                       .sync = std::string(record["sync"].text()),
                       .opened_ts_us = opens ? std::optional(record.timestamp()) : std::nullopt,
                       .rows_written = amountOf(record["rows_written"]).value_or(0),
                       .rows_dropped = amountOf(record["rows_dropped"]).value_or(0)});
    }
    RunCounts& run = runs_.back();
    run.last_ts_us = record.timestamp();
    run.closed = record.kind() == "run_closed";
    addTo(run.rows_written, run.closed ? 0 : 1);
    next_seq_ = record.seq() + 1;
    if (record.kind() == "records_dropped") {
      const std::string_view id = record["of_run"] ? record["of_run"].text() : record.run();
      if (const auto owner = std::ranges::find(runs_, id, &RunCounts::id); owner != runs_.end()) {
        addTo(owner->rows_dropped, amountOf(record["count"]));
      }
    }
  }

  void endCall(const ParsedRecord& record) {
    const std::string rid(record["rid"].text());
    open_calls_.erase(rid);
    emit(Table::Requests, requestRow(dir_, record, withheld_.contains(rid)));
    record["waits_us"].forEach([&](std::string_view reason, Field waited_us) {
      if (reason != "prefix_held") {
        emit(Table::Waits, waitRow(record, reason, waited_us));
      }
    });
  }

  void addToPrewarm(const ParsedRecord& record) {
    const auto found = prewarms_.try_emplace(std::string(record["warm_id"].text())).first;
    Prewarm& prewarm = found->second;
    if (record.kind() != "prefix_held") {
      (record.kind() == "prewarm_began" ? prewarm.began : prewarm.ended) = record;
    }
    if (record["sent"]) {
      prewarm.cost = record;
    }
    if (prewarm.ended["kind"] && prewarm.cost["kind"]) {
      emit(Table::Prewarms, prewarmRow(found->first, prewarm.began, prewarm.ended, prewarm.cost));
      prewarms_.erase(found);
    }
  }

  void finish() {
    ParsedRecord began;
    for (const auto& [rid, line] : open_calls_) {
      std::ignore = began.parse(line);
      emit(Table::Requests, requestRow(dir_, began, false));
    }
    for (const auto& [id, prewarm] : prewarms_) {
      emit(Table::Prewarms, prewarmRow(id, prewarm.began, prewarm.ended, prewarm.cost));
    }
    if (!runs_.empty()) {
      addTo(runs_.back().rows_dropped, DropNote::read(dir_, runs_.back().id, next_seq_));
    }
    for (const RunCounts& run : runs_) {
      emit(Table::Meta, metaRow(dir_, run));
    }
  }

  const std::string dir_;
  const RowVisitor& visit_;
  Result<void> outcome_;
  ById<bool> withheld_;
  std::map<std::string, std::string> open_calls_; // The line of each beginning, by `rid`.
  std::map<std::string, Prewarm> prewarms_;
  std::vector<RunCounts> runs_;
  int64_t next_seq_ = 0;
};

} // namespace

Result<Flaws> readRows(const Paths& dirs, const RowVisitor& visit) {
  Flaws flaws;
  for (const std::filesystem::path& dir : dirs) {
    auto read = journalFiles(dir).and_then(
        [&](const Paths& files) { return Tabulator(dir, visit).read(files); });
    if (!read) {
      return read;
    }
    flaws.add(*read);
  }
  return flaws;
}

} // namespace warmgate::journal
