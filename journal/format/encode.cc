#include "journal/format/encode.h"

#include <algorithm>
#include <string>

#include <fmt/core.h>

#include "config/base/wall_time.h"
#include "journal/format/text.h"

namespace warmgate::journal {
namespace {

// One record's JSON.
class RecordEncoder : public JsonWriter {
public:
  // Each thread reuses one, so that a record costs no allocation.
  static RecordEncoder& begin(std::string_view kind) {
    thread_local RecordEncoder encoder;
    encoder.restart();
    encoder.integer("ts_us", wallMicros());
    encoder.text("kind", kind);
    return encoder;
  }

  // Empty text is left out.
  void text(Name name, std::string_view value) {
    if (value.size() > kMaxTextBytes / kReplacementBytes) {
      JsonWriter::text(name, cut(value));
    } else if (!value.empty()) {
      JsonWriter::text(name, value);
    }
  }

  std::string_view finish() { return finishWith("}\n"); }

private:
  static constexpr size_t kReplacementBytes = 3; // For a byte that is not UTF-8.

  static std::string_view cut(std::string_view text) {
    size_t end = 0;
    for (size_t written = 0; end < text.size();) {
      const size_t length = utf8Length(text.substr(end));
      written += length == 0 ? kReplacementBytes : length;
      if (written > kMaxTextBytes) {
        break;
      }
      end += std::max<size_t>(length, 1);
    }
    return text.substr(0, end);
  }
};

void add(RecordEncoder& json, const CallIds& ids) {
  json.text("client_rid", ids.client_rid);
  json.text("rid", ids.rid);
}

void add(RecordEncoder& json, const CallBegan& call) {
  add(json, call.ids);
  json.integer("arrival_ts_us", call.arrival_ts_us);
  json.text("api", call.api);
  json.text("model", call.model);
  json.text("key", call.key);
  json.text("trace_id", call.trace_id);
  json.text("session", call.session);
  json.text("subject", call.subject);
  json.text("variant", call.variant);
}

void add(RecordEncoder& json, const Amount& amount) {
  json.integer("tokens", amount.tokens);
  if (amount.usd_nanos != 0) {
    json.integer("usd_nanos", amount.usd_nanos);
  }
}

void add(RecordEncoder& json, const std::optional<Charge>& charge) {
  if (charge) {
    json.object("charge", [&] {
      json.integer("day", charge->day);
      add(json, charge->amount);
    });
  }
}

void add(RecordEncoder& json, const LedgerHead& ledger) {
  json.text("ledger", ledger.id);
  if (ledger.spend_records > 0) {
    json.integer("spend_records", ledger.spend_records);
  }
}

void add(RecordEncoder& json, JsonWriter::Name name, const Usage& usage) {
  if (usage == Usage{}) {
    return;
  }
  json.object(name, [&] {
    json.integer("input_tokens", usage.input_tokens);
    json.integer("output_tokens", usage.output_tokens);
    json.integer("cache_read_tokens", usage.cache_read_tokens);
    json.integer("cache_write_tokens", usage.cache_write_tokens);
    if (usage.cache_write_tokens_5m || usage.cache_write_tokens_1h) {
      json.object("cache_write_tokens_by_ttl", [&] {
        json.integer("5m", usage.cache_write_tokens_5m);
        json.integer("1h", usage.cache_write_tokens_1h);
      });
    }
  });
}

void add(RecordEncoder& json, const Cost& cost) {
  add(json, "usage", cost.usage);
  json.integer("billed_usd_micros", cost.billed_usd_micros);
  if (cost.cache_ttl != CacheTtl::Usual) {
    json.text("cache_ttl", cost.cache_ttl == CacheTtl::Hour ? "1h" : "12h");
  }
  if (!cost.other_models.empty()) {
    json.list("other_models", cost.other_models, [&json](const ModelUsage& part) {
      json.text("model", part.model);
      add(json, "usage", part.usage);
    });
  }
}

void addFlag(RecordEncoder& json, JsonWriter::Name name, bool is_set) {
  if (is_set) {
    json.boolean(name, true);
  }
}

void addPrices(RecordEncoder& json, const config::Endpoint& endpoint, std::string_view model,
               const config::Prices& prices) {
  json.item([&] {
    json.text("endpoint", endpoint.name);
    json.text("model", model);
    addFlag(json, "metered", endpoint.metered);
    json.object("usd_micros_per_million", [&] {
      json.integer("input", prices.input);
      json.integer("output", prices.output);
      json.integer("cache_read", prices.cache_read);
      json.integer("cache_write", prices.cache_write);
      json.integer("cache_write_1h", prices.cache_write_1h);
      json.integer("cache_write_12h", prices.cache_write_12h);
    });
  });
}

size_t countPrices(const ConfigLoaded& record) {
  size_t count = 0;
  for (const config::Endpoint& endpoint : record.endpoints) {
    count += endpoint.prices.entries.size();
  }
  return count;
}

void add(RecordEncoder& json, const OpenWork& open) {
  if (open.since_seq) {
    json.integer("open", open.count);
    json.integer("open_since_seq", open.since_seq);
  }
}

void add(RecordEncoder& json, const SentRefused& refused) {
  json.object("refused", [&] {
    json.text("code", name(refused.code));
    json.integer("status", refused.status);
    json.text("upstream_code", refused.upstream_code);
  });
}

void add(RecordEncoder& json, SentUnknown unknown) {
  json.text("unknown", unknown == SentUnknown::Cancelled ? "cancelled" : "crash");
}

void addSent(RecordEncoder& json, const std::optional<Sent>& sent) {
  if (sent) {
    json.object("sent", [&] { std::visit([&json](const auto& form) { add(json, form); }, *sent); });
  }
}

void add(RecordEncoder& json, const WaitTimes& waits_us) {
  json.object("waits_us", [&] {
    for (const CodeInfo& wait : codes().first(kWaitCodeCount)) {
      if (const int64_t waited_us = waits_us[static_cast<size_t>(wait.code)]; waited_us > 0) {
        json.integer(wait.name, waited_us);
      }
    }
  });
}

void add(RecordEncoder& json, const Phases& phases_us) {
  json.object("phases_us", [&] {
    json.integer("receive", phases_us.receive);
    json.integer("scan", phases_us.scan);
    json.integer("wait", phases_us.wait);
    json.integer("failed_attempts", phases_us.failed_attempts);
    json.integer("connect", phases_us.connect);
    json.integer("upstream", phases_us.upstream);
    json.integer("relay", phases_us.relay);
  });
}

void add(RecordEncoder& json, const Edit& edit) {
  json.text("part", kEditParts[static_cast<size_t>(edit.part)]);
  json.text("edit", kEditKinds[static_cast<size_t>(edit.kind)]);
  json.integer("message", edit.message);
  if (edit.part != Edit::Part::Options) {
    json.integer("offset", edit.offset);
    json.integer("span", edit.span);
  }
  if (edit.first_line > 0) {
    json.integers("lines", std::array{edit.first_line, edit.last_line});
  }
}

void add(RecordEncoder& json, const Miss& miss) {
  json.text("cause", name(miss.mainCause()));
  json.integer("tokens", miss.total());
  addFlag(json, "belief", miss.is_belief);
  if (std::ranges::max(miss.tokens) < miss.total()) {
    json.object("by_cause", [&] {
      for (size_t i = 0; i < kMissCauses.size(); ++i) {
        json.integer(kMissCauses[i],
                     miss.tokens[i] > 0 ? std::optional(miss.tokens[i]) : std::nullopt);
      }
    });
  }
  if (miss.edit) {
    add(json, *miss.edit);
  }
}

void add(RecordEncoder& json, const Reuse& reuse) {
  json.integer("cache_tokens", reuse.cache_tokens);
  json.integer("lifetime_ms", reuse.lifetime_ms);
  if (reuse.parts > 0) {
    json.integers("tokens", std::span(reuse.tokens).first(reuse.parts));
    json.integers("ages", std::span(reuse.ages).first(reuse.parts));
  }
}

} // namespace

std::string_view encode(const CallBegan& record) {
  RecordEncoder& json = RecordEncoder::begin("call_began");
  add(json, record);
  add(json, record.charge);
  return json.finish();
}

std::string_view encode(const PrefixHeld& record) {
  RecordEncoder& json = RecordEncoder::begin("prefix_held");
  add(json, record.ids);
  json.text("endpoint", record.endpoint);
  json.integer("attempt", record.attempt);
  json.integer("waited_us", record.waited_us);
  json.text("ended", name(record.ended));
  json.text("warmer", name(record.warmer));
  json.text("warm_id", record.warm_id);
  json.text("warmer_rid", record.warmer_rid);
  json.text("prefix", record.prefix);
  json.integer("prefix_tokens", record.prefix_tokens);
  addFlag(json, "left", record.left);
  if (record.unheld != Unheld::Unknown) {
    json.text("unheld", record.unheld == Unheld::Miss ? "miss" : "hit");
  }
  addSent(json, record.sent);
  return json.finish();
}

std::string_view encode(const AttemptFailed& record) {
  RecordEncoder& json = RecordEncoder::begin("attempt_failed");
  add(json, record.ids);
  json.text("endpoint", record.endpoint);
  json.integer("attempt", record.attempt);
  json.text("reason", name(record.reason));
  json.integer("status", record.status);
  json.integer("took_us", record.took_us);
  return json.finish();
}

std::string_view encode(const CallEnded& record) {
  RecordEncoder& json = RecordEncoder::begin("call_ended");
  add(json, record.began);
  json.text("terminal", name(terminalOf(record.reason)));
  json.text("reason", record.reason ? name(*record.reason) : "");
  json.integer("status", record.status);
  json.text("route", record.route);
  json.text("endpoint", record.endpoint);
  json.text("upstream_model", record.upstream_model);
  json.text("upstream_rid", record.upstream_rid);
  json.text("upstream_api", record.upstream_api);
  json.boolean("stream", record.stream);
  json.text("gate", record.gate ? name(*record.gate) : "");
  json.integer("attempts", record.attempts);
  json.integer("total_us", record.total_us);
  json.integer("ttft_us", record.ttft_us);
  json.integer("tpot_us", record.tpot_us);
  add(json, record.waits_us);
  add(json, record.phases_us);
  add(json, record.cost);
  add(json, "estimated_usage", record.estimated_usage.value_or(Usage()));
  addFlag(json, "implied_miss", record.implied_miss);
  addFlag(json, "fallback", record.fallback);
  json.integer("journal_wait_us", record.journal_wait_us);
  json.integer("lease_wait_us", record.lease_wait_us);
  json.text("decode_endpoint", record.legs.decode_endpoint);
  json.integer("prefill_us", record.legs.prefill_us);
  json.integer("decode_us", record.legs.decode_us);
  add(json, "prefill_usage", record.legs.prefill_usage);
  if (record.miss) {
    json.object("miss", [&] { add(json, *record.miss); });
  }
  if (record.reuse) {
    json.object("reuse", [&] { add(json, *record.reuse); });
  }
  add(json, record.charge);
  return json.finish();
}

std::string_view encode(const Saving& record) {
  RecordEncoder& json = RecordEncoder::begin("saving");
  add(json, record.began);
  json.text("endpoint", record.endpoint);
  json.integer("tokens", record.tokens);
  json.integer("estimated_usd_micros", record.estimated_usd_micros);
  addFlag(json, "lower_bound", record.lower_bound);
  return json.finish();
}

std::string_view encode(const DurabilityChanged& record) {
  RecordEncoder& json = RecordEncoder::begin("durability_changed");
  json.boolean("durable", record.cause.empty());
  json.text("cause", record.cause);
  json.integer("unsynced_endings", record.unsynced_endings);
  return json.finish();
}

std::string_view encode(const CallCrashed& record) {
  RecordEncoder& json = RecordEncoder::begin("call_ended");
  add(json, record.began);
  json.text("terminal", name(terminalOf(Code::Crash)));
  json.text("reason", name(Code::Crash));
  return json.finish();
}

std::string_view encode(const HoldCrashed& record) {
  RecordEncoder& json = RecordEncoder::begin("prefix_held");
  add(json, record.ids);
  json.text("endpoint", record.endpoint);
  json.text("ended", name(Ending::Abandoned));
  json.text("warmer", name(WarmerKind::Prewarm));
  json.text("warm_id", record.warm_id);
  json.text("warmer_rid", record.ids.rid);
  addSent(json, SentUnknown::Crash);
  return json.finish();
}

std::string_view encode(const EndingWithheld& record) {
  RecordEncoder& json = RecordEncoder::begin("ending_withheld");
  add(json, record.ids);
  json.text("reason", name(Code::JournalUnavailable));
  return json.finish();
}

std::string_view encode(const PrewarmBegan& record) {
  RecordEncoder& json = RecordEncoder::begin("prewarm_began");
  json.text("warm_id", record.warm_id);
  json.text("endpoint", record.endpoint);
  json.text("route", record.route);
  json.text("upstream_model", record.upstream_model);
  json.text("key", record.key);
  json.text("cause", name(record.cause));
  json.text("warmer_rid", record.warmer_rid);
  json.text("model", record.model);
  json.text("variant", record.variant);
  add(json, record.charge);
  return json.finish();
}

std::string_view encode(const PrewarmEnded& record) {
  RecordEncoder& json = RecordEncoder::begin("prewarm_ended");
  json.text("warm_id", record.warm_id);
  json.text("ended", name(record.ended));
  json.integer("took_us", record.took_us);
  addSent(json, record.sent);
  add(json, "estimated_usage", record.estimated_usage.value_or(Usage()));
  json.text("key", record.key);
  add(json, record.charge);
  return json.finish();
}

size_t countParts(const ConfigLoaded& record) {
  return std::max<size_t>((countPrices(record) + kMaxPricesInRecord - 1) / kMaxPricesInRecord, 1);
}

std::string_view encode(const ConfigLoaded& record, size_t part) {
  RecordEncoder& json = RecordEncoder::begin("config_loaded");
  json.text("digest", record.digest);
  if (part > 0) {
    json.integer("part", part);
  }
  if (countPrices(record) > 0) {
    json.array("prices", [&] {
      size_t position = 0;
      for (const config::Endpoint& endpoint : record.endpoints) {
        for (const auto& [model, prices] : endpoint.prices.entries) {
          if (position++ / kMaxPricesInRecord == part) {
            addPrices(json, endpoint, model, prices);
          }
        }
      }
    });
  }
  return json.finish();
}

std::string_view encode(const EndpointChanged& record) {
  RecordEncoder& json = RecordEncoder::begin("endpoint_changed");
  json.text("endpoint", record.endpoint);
  json.text("state", name(record.state));
  json.text("engine", record.engine);
  json.text("role", record.role);
  addFlag(json, "restarted", record.restarted);
  json.text("cause", record.cause);
  return json.finish();
}

size_t countParts(const SpendStated& record) {
  return std::max<size_t>((record.keys.size() + kMaxKeysInRecord - 1) / kMaxKeysInRecord, 1);
}

std::string_view encode(const SpendStated& record, size_t part) {
  const std::span<const KeySpend> rest = record.keys.subspan(part * kMaxKeysInRecord);
  RecordEncoder& json = RecordEncoder::begin("spend");
  json.text("ledger", record.ledger);
  addFlag(json, "own", record.is_own);
  json.integer("gateways", record.gateways);
  const int32_t today = dayOf(wallMicros());
  json.list("keys", rest.first(std::min(rest.size(), kMaxKeysInRecord)), [&](const KeySpend& each) {
    json.text("key", each.key);
    json.integer("as_of_us", record.is_own ? std::nullopt : std::optional(each.as_of_us));
    json.array("windows", [&] {
      each.spend.forEachOpen(today, [&json](const Spend::Window& window) {
        json.item([&] {
          json.text("per", name(window.per));
          json.integer("day", window.first_day);
          add(json, window.amount);
        });
      });
    });
  });
  return json.finish();
}

std::string_view encode(const AdminAction& record) {
  constexpr size_t kMaxNames = 200;
  RecordEncoder& json = RecordEncoder::begin("admin_action");
  json.text("action", record.action);
  json.text("by", record.by);
  json.text("address", record.address);
  json.boolean("accepted", record.accepted);
  json.text("target", record.target);
  json.text("role", record.role);
  json.text("cause", record.cause);
  if (!record.changed.empty()) {
    json.texts("changed", record.changed.first(std::min(record.changed.size(), kMaxNames)));
  }
  if (record.changed.size() > kMaxNames) {
    json.integer("more_changed", record.changed.size() - kMaxNames);
  }
  if (record.unrecorded > 0) {
    json.integer("unrecorded", record.unrecorded);
  }
  return json.finish();
}

std::string_view encode(const RunOpened& record) {
  RecordEncoder& json = RecordEncoder::begin("run_opened");
  json.text("version", record.version);
  json.text("sync", record.sync);
  add(json, record.open);
  if (record.torn_bytes > 0) {
    json.integer("torn_bytes", record.torn_bytes);
  }
  if (record.took_over) {
    json.boolean("took_over", true);
  }
  add(json, record.ledger);
  return json.finish();
}

std::string_view encode(const FileOpened& record) {
  RecordEncoder& json = RecordEncoder::begin("file_opened");
  json.integer("rows_written", record.rows_written);
  json.integer("rows_dropped", record.rows_dropped);
  add(json, record.open);
  add(json, record.ledger);
  return json.finish();
}

std::string_view encode(const FileRemoved& record) {
  RecordEncoder& json = RecordEncoder::begin("file_removed");
  json.text("file", record.file);
  json.integer("first_seq", record.first_seq);
  json.integer("next_seq", record.next_seq);
  json.text("last_hash", record.last_hash);
  return json.finish();
}

std::string_view encode(const RecordsDropped& record) {
  RecordEncoder& json = RecordEncoder::begin("records_dropped");
  json.integer("count", record.count);
  json.text("of_run", record.of_run);
  return json.finish();
}

std::string_view encode(const RunClosed& record) {
  RecordEncoder& json = RecordEncoder::begin("run_closed");
  json.integer("rows_written", record.rows_written);
  json.integer("rows_dropped", record.rows_dropped);
  return json.finish();
}

std::string repeatOf(std::string_view draft) {
  draft.remove_prefix(draft.find(','));
  draft.remove_suffix(std::string_view("}\n").size());
  return fmt::format("{{\"ts_us\":{}{},\"repeated\":true}}\n", wallMicros(), draft);
}

} // namespace warmgate::journal
