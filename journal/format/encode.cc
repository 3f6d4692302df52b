#include "journal/format/encode.h"

#include <algorithm>
#include <string>

#include <fmt/core.h>

#include "journal/format/record_encoder.h"
#include "journal/format/wall_time.h"

namespace warmgate::journal {
namespace {

void add(RecordEncoder& draft, const CallIds& ids) {
  draft.text("client_rid", ids.client_rid);
  draft.text("rid", ids.rid);
}

void add(RecordEncoder& draft, const CallBegan& call) {
  add(draft, call.ids);
  draft.integer("arrival_ts_us", call.arrival_ts_us);
  draft.text("api", call.api);
  draft.text("model", call.model);
  draft.text("key", call.key);
  draft.text("trace_id", call.trace_id);
}

void add(RecordEncoder& draft, std::string_view name, const Usage& usage) {
  if (usage == Usage{}) {
    return;
  }
  draft.open(name);
  draft.integer("input_tokens", usage.input_tokens);
  draft.integer("output_tokens", usage.output_tokens);
  draft.integer("cache_read_tokens", usage.cache_read_tokens);
  draft.integer("cache_write_tokens", usage.cache_write_tokens);
  if (usage.cache_write_tokens_5m || usage.cache_write_tokens_1h) {
    draft.open("cache_write_tokens_by_ttl");
    draft.integer("5m", usage.cache_write_tokens_5m);
    draft.integer("1h", usage.cache_write_tokens_1h);
    draft.close();
  }
  draft.close();
}

void add(RecordEncoder& draft, const Cost& cost) {
  add(draft, "usage", cost.usage);
  draft.integer("billed_usd_micros", cost.billed_usd_micros);
  if (cost.cache_ttl != CacheTtl::Usual) {
    draft.text("cache_ttl", cost.cache_ttl == CacheTtl::Hour ? "1h" : "12h");
  }
  if (!cost.other_models.empty()) {
    draft.openList("other_models");
    for (const ModelUsage& part : cost.other_models) {
      draft.openItem();
      draft.text("model", part.model);
      add(draft, "usage", part.usage);
      draft.close();
    }
    draft.closeList();
  }
}

void addFlag(RecordEncoder& draft, std::string_view name, bool is_set) {
  if (is_set) {
    draft.boolean(name, true);
  }
}

void addPrices(RecordEncoder& draft, const config::Endpoint& endpoint, std::string_view model,
               const config::Prices& prices) {
  draft.openItem();
  draft.text("endpoint", endpoint.name);
  draft.text("model", model);
  addFlag(draft, "metered", endpoint.metered);
  draft.open("usd_micros_per_million");
  draft.integer("input", prices.input);
  draft.integer("output", prices.output);
  draft.integer("cache_read", prices.cache_read);
  draft.integer("cache_write", prices.cache_write);
  draft.integer("cache_write_1h", prices.cache_write_1h);
  draft.integer("cache_write_12h", prices.cache_write_12h);
  draft.close();
  draft.close();
}

size_t countPrices(const ConfigLoaded& record) {
  size_t count = 0;
  for (const config::Endpoint& endpoint : record.endpoints) {
    count += endpoint.prices.entries.size();
  }
  return count;
}

void add(RecordEncoder& draft, const OpenWork& open) {
  if (open.since_seq) {
    draft.integer("open", open.count);
    draft.integer("open_since_seq", open.since_seq);
  }
}

void add(RecordEncoder& draft, const SentRefused& refused) {
  draft.open("refused");
  draft.text("code", name(refused.code));
  draft.integer("status", refused.status);
  draft.text("upstream_code", refused.upstream_code);
  draft.close();
}

void add(RecordEncoder& draft, SentUnknown unknown) {
  draft.text("unknown", unknown == SentUnknown::Cancelled ? "cancelled" : "crash");
}

void addSent(RecordEncoder& draft, const std::optional<Sent>& sent) {
  if (sent) {
    draft.open("sent");
    std::visit([&draft](const auto& form) { add(draft, form); }, *sent);
    draft.close();
  }
}

void add(RecordEncoder& draft, const WaitTimes& waits_us) {
  draft.open("waits_us");
  for (const CodeInfo& wait : codes().first(kWaitCodeCount)) {
    if (const int64_t waited_us = waits_us[static_cast<size_t>(wait.code)]; waited_us > 0) {
      draft.integer(wait.name, waited_us);
    }
  }
  draft.close();
}

void add(RecordEncoder& draft, const Phases& phases_us) {
  draft.open("phases_us");
  draft.integer("receive", phases_us.receive);
  draft.integer("scan", phases_us.scan);
  draft.integer("wait", phases_us.wait);
  draft.integer("failed_attempts", phases_us.failed_attempts);
  draft.integer("connect", phases_us.connect);
  draft.integer("upstream", phases_us.upstream);
  draft.integer("relay", phases_us.relay);
  draft.close();
}

} // namespace

std::string_view encode(const CallBegan& record) {
  RecordEncoder& draft = RecordEncoder::begin("call_began");
  add(draft, record);
  return draft.finish();
}

std::string_view encode(const PrefixHeld& record) {
  RecordEncoder& draft = RecordEncoder::begin("prefix_held");
  add(draft, record.ids);
  draft.text("endpoint", record.endpoint);
  draft.integer("attempt", record.attempt);
  draft.integer("waited_us", record.waited_us);
  draft.text("ended", name(record.ended));
  draft.text("warmer", name(record.warmer));
  draft.text("warm_id", record.warm_id);
  draft.text("warmer_rid", record.warmer_rid);
  draft.text("prefix", record.prefix);
  draft.integer("prefix_tokens", record.prefix_tokens);
  addFlag(draft, "left", record.left);
  if (record.unheld != Unheld::Unknown) {
    draft.text("unheld", record.unheld == Unheld::Miss ? "miss" : "hit");
  }
  addSent(draft, record.sent);
  return draft.finish();
}

std::string_view encode(const AttemptFailed& record) {
  RecordEncoder& draft = RecordEncoder::begin("attempt_failed");
  add(draft, record.ids);
  draft.text("endpoint", record.endpoint);
  draft.integer("attempt", record.attempt);
  draft.text("reason", name(record.reason));
  draft.integer("status", record.status);
  draft.integer("took_us", record.took_us);
  return draft.finish();
}

std::string_view encode(const CallEnded& record) {
  RecordEncoder& draft = RecordEncoder::begin("call_ended");
  add(draft, record.began);
  draft.text("terminal", name(terminalOf(record.reason)));
  draft.text("reason", record.reason ? name(*record.reason) : "");
  draft.integer("status", record.status);
  draft.text("route", record.route);
  draft.text("endpoint", record.endpoint);
  draft.text("upstream_model", record.upstream_model);
  draft.text("upstream_rid", record.upstream_rid);
  draft.boolean("stream", record.stream);
  draft.text("gate", record.gate ? name(*record.gate) : "");
  draft.integer("attempts", record.attempts);
  draft.integer("total_us", record.total_us);
  draft.integer("ttft_us", record.ttft_us);
  draft.integer("tpot_us", record.tpot_us);
  add(draft, record.waits_us);
  add(draft, record.phases_us);
  add(draft, record.cost);
  add(draft, "estimated_usage", record.estimated_usage.value_or(Usage()));
  addFlag(draft, "implied_miss", record.implied_miss);
  draft.integer("journal_wait_us", record.journal_wait_us);
  draft.integer("lease_wait_us", record.lease_wait_us);
  draft.text("decode_endpoint", record.legs.decode_endpoint);
  draft.integer("prefill_us", record.legs.prefill_us);
  draft.integer("decode_us", record.legs.decode_us);
  add(draft, "prefill_usage", record.legs.prefill_usage);
  return draft.finish();
}

std::string_view encode(const Saving& record) {
  RecordEncoder& draft = RecordEncoder::begin("saving");
  add(draft, record.began);
  draft.text("endpoint", record.endpoint);
  draft.integer("tokens", record.tokens);
  draft.integer("estimated_usd_micros", record.estimated_usd_micros);
  addFlag(draft, "lower_bound", record.lower_bound);
  return draft.finish();
}

std::string_view encode(const DurabilityChanged& record) {
  RecordEncoder& draft = RecordEncoder::begin("durability_changed");
  draft.boolean("durable", record.cause.empty());
  draft.text("cause", record.cause);
  draft.integer("unsynced_endings", record.unsynced_endings);
  return draft.finish();
}

std::string_view encode(const CallCrashed& record) {
  RecordEncoder& draft = RecordEncoder::begin("call_ended");
  add(draft, record.began);
  draft.text("terminal", name(terminalOf(Code::Crash)));
  draft.text("reason", name(Code::Crash));
  return draft.finish();
}

std::string_view encode(const HoldCrashed& record) {
  RecordEncoder& draft = RecordEncoder::begin("prefix_held");
  add(draft, record.ids);
  draft.text("endpoint", record.endpoint);
  draft.text("ended", name(Ending::Abandoned));
  draft.text("warmer", name(WarmerKind::Prewarm));
  draft.text("warm_id", record.warm_id);
  draft.text("warmer_rid", record.ids.rid);
  addSent(draft, SentUnknown::Crash);
  return draft.finish();
}

std::string_view encode(const EndingWithheld& record) {
  RecordEncoder& draft = RecordEncoder::begin("ending_withheld");
  add(draft, record.ids);
  draft.text("reason", name(Code::JournalUnavailable));
  return draft.finish();
}

std::string_view encode(const PrewarmBegan& record) {
  RecordEncoder& draft = RecordEncoder::begin("prewarm_began");
  draft.text("warm_id", record.warm_id);
  draft.text("endpoint", record.endpoint);
  draft.text("route", record.route);
  draft.text("upstream_model", record.upstream_model);
  draft.text("key", record.key);
  draft.text("cause", name(record.cause));
  draft.text("warmer_rid", record.warmer_rid);
  draft.text("model", record.model);
  return draft.finish();
}

std::string_view encode(const PrewarmEnded& record) {
  RecordEncoder& draft = RecordEncoder::begin("prewarm_ended");
  draft.text("warm_id", record.warm_id);
  draft.text("ended", name(record.ended));
  draft.integer("took_us", record.took_us);
  addSent(draft, record.sent);
  add(draft, "estimated_usage", record.estimated_usage.value_or(Usage()));
  return draft.finish();
}

size_t countParts(const ConfigLoaded& record) {
  return std::max<size_t>((countPrices(record) + kMaxPricesInRecord - 1) / kMaxPricesInRecord, 1);
}

std::string_view encode(const ConfigLoaded& record, size_t part) {
  RecordEncoder& draft = RecordEncoder::begin("config_loaded");
  draft.text("digest", record.digest);
  if (part > 0) {
    draft.integer("part", part);
  }
  if (countPrices(record) > 0) {
    draft.openList("prices");
    size_t position = 0;
    for (const config::Endpoint& endpoint : record.endpoints) {
      for (const auto& [model, prices] : endpoint.prices.entries) {
        if (position++ / kMaxPricesInRecord == part) {
          addPrices(draft, endpoint, model, prices);
        }
      }
    }
    draft.closeList();
  }
  return draft.finish();
}

std::string_view encode(const EndpointChanged& record) {
  RecordEncoder& draft = RecordEncoder::begin("endpoint_changed");
  draft.text("endpoint", record.endpoint);
  draft.text("state", name(record.state));
  draft.text("engine", record.engine);
  draft.text("role", record.role);
  addFlag(draft, "restarted", record.restarted);
  return draft.finish();
}

std::string_view encode(const RunOpened& record) {
  RecordEncoder& draft = RecordEncoder::begin("run_opened");
  draft.text("version", record.version);
  draft.text("sync", record.sync);
  add(draft, record.open);
  if (record.torn_bytes > 0) {
    draft.integer("torn_bytes", record.torn_bytes);
  }
  return draft.finish();
}

std::string_view encode(const FileOpened& record) {
  RecordEncoder& draft = RecordEncoder::begin("file_opened");
  draft.integer("rows_written", record.rows_written);
  draft.integer("rows_dropped", record.rows_dropped);
  add(draft, record.open);
  return draft.finish();
}

std::string_view encode(const FileRemoved& record) {
  RecordEncoder& draft = RecordEncoder::begin("file_removed");
  draft.text("file", record.file);
  draft.integer("first_seq", record.first_seq);
  draft.integer("next_seq", record.next_seq);
  draft.text("last_hash", record.last_hash);
  return draft.finish();
}

std::string_view encode(const RecordsDropped& record) {
  RecordEncoder& draft = RecordEncoder::begin("records_dropped");
  draft.integer("count", record.count);
  draft.text("of_run", record.of_run);
  return draft.finish();
}

std::string_view encode(const RunClosed& record) {
  RecordEncoder& draft = RecordEncoder::begin("run_closed");
  draft.integer("rows_written", record.rows_written);
  draft.integer("rows_dropped", record.rows_dropped);
  return draft.finish();
}

std::string repeatOf(std::string_view draft) {
  draft.remove_prefix(draft.find(','));
  draft.remove_suffix(std::string_view("}\n").size());
  return fmt::format("{{\"ts_us\":{}{},\"repeated\":true}}\n", wallMicros(), draft);
}

} // namespace warmgate::journal
