#include "journal/audit/export/rows.h"

#include "journal/audit/counting.h"
#include "journal/format/chain.h"

namespace warmgate::journal {
namespace {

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

} // namespace

Row requestRow(std::string_view dir, const ParsedRecord& call, bool ending_withheld) {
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
              integer("estimated_cache_hit_tokens", estimate["cache_read_tokens"].integer())});
  return row;
}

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

Row prewarmRow(std::string_view warm_id, const ParsedRecord& began, const ParsedRecord& ended,
               const ParsedRecord& cost) {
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
  return row;
}

Row eventRow(std::string_view dir, const ParsedRecord& record) {
  return {text("journal", dir),         integerOf(record, "seq"),
          text("run_id", record.run()), seconds("ts", record["ts_us"].integer()),
          textOf(record, "kind"),       textOf(record, "client_rid"),
          textOf(record, "rid"),        textOf(record, "warm_id"),
          text("record", record.line())};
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

Row columnsOf(Table table) {
  static const ParsedRecord none;
  switch (table) {
  case Table::Requests:
    return requestRow("", none, false);
  case Table::Waits:
    return waitRow(none, "", {});
  case Table::Prewarms:
    return prewarmRow("", none, none, none);
  case Table::Events:
    return eventRow("", none);
  case Table::Meta:
    break;
  }
  return metaRow("", {});
}

} // namespace warmgate::journal
