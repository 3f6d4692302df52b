#include "journal/audit/export/tables.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <memory>

#include "config/base/wall_time.h"
#include "journal/audit/counting.h"
#include "journal/audit/report/price_list.h"
#include "journal/format/chain.h"
#include "journal/format/drop_note.h"

namespace warmgate::journal {
namespace {

struct RunCounts {
  std::string id;
  std::string version;
  std::string sync;
  std::optional<int64_t> opened_ts_us;
  int64_t last_ts_us = 0;
  int64_t rows_written = 0; // Before `run_closed`.
  int64_t rows_dropped = 0;
  bool closed = false;
};

Cell text(std::string_view column, std::string_view value) {
  return value.empty() ? Cell{column} : Cell{column, Cell::Type::Text, value};
}

Cell integer(std::string_view column, std::optional<int64_t> value,
             Cell::Type type = Cell::Type::Integer) {
  return value ? Cell{column, type, *value} : Cell{column, type};
}

Cell seconds(std::string_view column, std::optional<int64_t> micros) {
  return integer(column, micros, Cell::Type::Seconds);
}

// What a row has beyond its records. The row borrows from it.
struct Derived {
  Derived() = default;
  Derived(std::optional<int64_t> began_us, std::optional<Micros> price)
      : time(isoTime(began_us.value_or(-1))) {
    if (price) {
      usd_micros = wholeMicros(*price);
    }
  }

  std::string time;
  std::optional<int64_t> usd_micros;
};

// For a column that has its field's name.
Cell textOf(const ParsedRecord& record, std::string_view name) {
  return text(name, record[name].text());
}

Cell integerOf(const ParsedRecord& record, std::string_view name) {
  return integer(name, record[name].integer());
}

void addCost(Row& row, Field usage, Field billed_usd_micros) {
  row.insert(row.end(), {integer("prompt_tokens", usage["input_tokens"].integer()),
                         integer("tokens_out", usage["output_tokens"].integer()),
                         integer("cache_hit_tokens", usage["cache_read_tokens"].integer()),
                         integer("cache_write_tokens", usage["cache_write_tokens"].integer()),
                         integer("billed_usd_micros", billed_usd_micros.integer())});
}

// `waits_us` lists every wait that happened, so one that it lacks is a known zero.
std::optional<int64_t> waited(Field waits_us, bool at_gate) {
  int64_t sum = 0;
  waits_us.forEach([&](std::string_view reason, Field waited_us) {
    addTo(sum, (reason == "prefix_held") == at_gate ? amountOf(waited_us) : 0);
  });
  return waits_us ? std::optional(sum) : std::nullopt;
}

// From a `call_ended`, or the `call_began` of a call that has none.
Row requestRow(std::string_view dir, const ParsedRecord& call, bool ending_withheld,
               const Derived& derived) {
  Row row{integer("schema_version", call["v"].integer()),
          textOf(call, "client_rid"),
          textOf(call, "rid"),
          textOf(call, "trace_id"),
          textOf(call, "upstream_rid"),
          seconds("arrival_ts", call["arrival_ts_us"].integer()),
          text("terminal_state", call["terminal"].text()),
          textOf(call, "reason"),
          integerOf(call, "status"),
          integer("ending_withheld", ending_withheld),
          textOf(call, "api"),
          textOf(call, "model"),
          textOf(call, "key"),
          textOf(call, "route"),
          textOf(call, "endpoint"),
          textOf(call, "decode_endpoint"),
          textOf(call, "upstream_model"),
          integer("stream", call["stream"].boolean()),
          textOf(call, "gate"),
          integerOf(call, "attempts")};
  addCost(row, call["usage"], call["billed_usd_micros"]);
  const Field phases_us = call["phases_us"];
  row.insert(row.end(), {seconds("held_s", waited(call["waits_us"], true)),
                         seconds("queue_wait_s", waited(call["waits_us"], false)),
                         seconds("journal_wait_s", call["journal_wait_us"].integer()),
                         seconds("ttft_s", call["ttft_us"].integer()),
                         seconds("tpot_s", call["tpot_us"].integer()),
                         seconds("total_s", call["total_us"].integer()),
                         seconds("prefill_s", call["prefill_us"].integer()),
                         seconds("decode_s", call["decode_us"].integer()),
                         seconds("receive_s", phases_us["receive"].integer()),
                         seconds("scan_s", phases_us["scan"].integer()),
                         seconds("wait_s", phases_us["wait"].integer()),
                         seconds("failed_attempts_s", phases_us["failed_attempts"].integer()),
                         seconds("connect_s", phases_us["connect"].integer()),
                         seconds("upstream_s", phases_us["upstream"].integer()),
                         seconds("relay_s", phases_us["relay"].integer()), text("journal", dir),
                         text("run_id", call.run()), integerOf(call, "seq")});
  const Field estimate = call["estimated_usage"];
  row.insert(row.end(),
             {integer("estimated_prompt_tokens", estimate["input_tokens"].integer()),
              integer("estimated_tokens_out", estimate["output_tokens"].integer()),
              integer("estimated_cache_hit_tokens", estimate["cache_read_tokens"].integer()),
              textOf(call, "session"), textOf(call, "subject"), text("arrival_time", derived.time),
              integer("estimated_usd_micros", derived.usd_micros),
              text("miss_cause", call["miss"]["cause"].text()),
              integer("miss_tokens", call["miss"]["tokens"].integer()), textOf(call, "variant"),
              textOf(call, "upstream_api")});
  return row;
}

// From a `prefix_held`; or from a `call_ended`, for the sum of its waits for another reason.
Row waitRow(const ParsedRecord& record, std::string_view reason, Field waited_us) {
  const bool is_hold = record.kind() == "prefix_held";
  return {textOf(record, "client_rid"),
          textOf(record, "rid"),
          text("reason", reason),
          seconds("waited_s", waited_us.integer()),
          seconds("ended_ts", is_hold ? record["ts_us"].integer() : std::nullopt),
          text("endpoint", is_hold ? record["endpoint"].text() : ""),
          integerOf(record, "attempt"),
          textOf(record, "ended"),
          integer("client_left", is_hold ? std::optional(record["left"].isTrue()) : std::nullopt),
          textOf(record, "warmer"),
          textOf(record, "warm_id"),
          textOf(record, "warmer_rid"),
          textOf(record, "prefix"),
          integerOf(record, "prefix_tokens")};
}

// Any of the three records may be empty.
Row prewarmRow(std::string_view warm_id, const ParsedRecord& began, const ParsedRecord& ended,
               const ParsedRecord& cost, const Derived& derived) {
  const Field sent = cost["sent"];
  Row row{text("warm_id", warm_id),
          seconds("began_ts", began["ts_us"].integer()),
          textOf(began, "warmer_rid"),
          textOf(began, "model"),
          textOf(began, "key"),
          textOf(began, "route"),
          textOf(began, "endpoint"),
          textOf(began, "upstream_model"),
          textOf(began, "cause"),
          textOf(ended, "ended"),
          seconds("took_s", ended["took_us"].integer()),
          text("refused", sent["refused"]["code"].text()),
          integer("status", sent["refused"]["status"].integer()),
          text("cost_unknown", sent["unknown"].text())};
  addCost(row, sent["usage"], sent["billed_usd_micros"]);
  row.insert(row.end(), {text("began_time", derived.time),
                         integer("estimated_usd_micros", derived.usd_micros)});
  return row;
}

Row eventRow(std::string_view dir, const ParsedRecord& record, std::string_view time) {
  return {text("journal", dir),          integerOf(record, "seq"),
          text("run_id", record.run()),  seconds("ts", record["ts_us"].integer()),
          textOf(record, "kind"),        textOf(record, "client_rid"),
          textOf(record, "rid"),         textOf(record, "warm_id"),
          text("record", record.line()), text("time", time)};
}

Row metaRow(std::string_view dir, const RunCounts& run) {
  return {integer("schema_version", kFormatVersion),
          text("run_id", run.id),
          integer("rows_written", run.rows_written),
          integer("rows_dropped", run.rows_dropped),
          integer("closed", run.closed),
          text("version", run.version),
          text("sync", run.sync),
          seconds("opened_ts", run.opened_ts_us),
          seconds("last_ts", run.last_ts_us),
          text("journal", dir)};
}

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
    std::shared_ptr<const PriceList> prices;
  };

  struct Call {
    std::string began; // Its line.
    std::shared_ptr<const PriceList> prices;
  };

  // An `ending_withheld` follows the ending that it corrects, so these are found in a first pass.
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
    emit(Table::Events, eventRow(dir_, record, isoTime(record.timestamp())));
    countInRun(record);
    const std::string_view kind = record.kind();
    if (kind == "call_began") {
      open_calls_.emplace(record["rid"].text(), Call{std::string(record.line()), prices_});
    } else if (kind == "config_loaded") {
      prices_ = record["part"] ? prices_ : std::make_shared<PriceList>();
      prices_->add(record);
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
      if (opens && !runs_.empty() && record["took_over"]) {
        runs_.back().closed = true;
      }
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
    const auto began = open_calls_.extract(rid);
    const PriceList& prices = began ? *began.mapped().prices : *prices_;
    emit(Table::Requests,
         requestRow(dir_, record, withheld_.contains(rid),
                    {record["arrival_ts_us"].integer(),
                     prices.priceOf(record.root(), record["estimated_usage"], record)}));
    record["waits_us"].forEach([&](std::string_view reason, Field waited_us) {
      if (reason != "prefix_held") {
        emit(Table::Waits, waitRow(record, reason, waited_us));
      }
    });
  }

  void addToPrewarm(const ParsedRecord& record) {
    const auto found = prewarms_.try_emplace(std::string(record["warm_id"].text())).first;
    Prewarm& prewarm = found->second;
    prewarm.prices = prewarm.prices ? prewarm.prices : prices_;
    if (record.kind() != "prefix_held") {
      (record.kind() == "prewarm_began" ? prewarm.began : prewarm.ended) = record;
    }
    if (record["sent"]) {
      prewarm.cost = record;
    }
    if (prewarm.ended["kind"] && prewarm.cost["kind"]) {
      emitPrewarm(found->first, prewarm);
      prewarms_.erase(found);
    }
  }

  void emitPrewarm(std::string_view id, const Prewarm& prewarm) {
    const auto& [began, ended, cost, prices] = prewarm;
    emit(Table::Prewarms,
         prewarmRow(id, began, ended, cost,
                    {began["ts_us"].integer(),
                     prices->priceOf(cost["sent"], ended["estimated_usage"], began)}));
  }

  void finish() {
    ParsedRecord began;
    for (const auto& [rid, call] : open_calls_) {
      std::ignore = began.parse(call.began);
      emit(Table::Requests,
           requestRow(dir_, began, false, {began["arrival_ts_us"].integer(), std::nullopt}));
    }
    for (const auto& [id, prewarm] : prewarms_) {
      emitPrewarm(id, prewarm);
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
  std::shared_ptr<PriceList> prices_ = std::make_shared<PriceList>();
  std::map<std::string, Call> open_calls_; // By `rid`.
  std::map<std::string, Prewarm> prewarms_;
  std::vector<RunCounts> runs_;
  int64_t next_seq_ = 0;
};

} // namespace

Row columnsOf(Table table) {
  static const ParsedRecord none;
  switch (table) {
  case Table::Requests:
    return requestRow("", none, false, {});
  case Table::Waits:
    return waitRow(none, "", {});
  case Table::Prewarms:
    return prewarmRow("", none, none, none, {});
  case Table::Events:
    return eventRow("", none, "");
  case Table::Meta:
    break;
  }
  return metaRow("", {});
}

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
