#include "journal/writer/ledger.h"

#include <algorithm>
#include <ranges>

#include "config/base/text.h"
#include "config/base/wall_time.h"
#include "journal/format/encode.h"
#include "journal/reader/reader.h"

namespace warmgate::journal {
namespace {

// No string can hold these, since its quotes would be escaped.
constexpr std::string_view kChargeMember = R"("charge":{)";
constexpr std::string_view kSpendKind = R"("kind":"spend")";

int64_t integerIn(const Json& value) {
  return config::parseNumber<int64_t>(value.text).value_or(0);
}

Charge chargeIn(const Json& object) {
  return {static_cast<int32_t>(std::clamp<int64_t>(integerIn(object["day"]), 0, kLastDay)),
          {integerIn(object["tokens"]), integerIn(object["usd_nanos"])}};
}

KeySpend spendIn(const Json& entry) {
  KeySpend read{.key = entry["key"].text, .as_of_us = integerIn(entry["as_of_us"])};
  for (const Json& window : entry["windows"].items) {
    for (const Per per : kPers) {
      if (const Charge total = chargeIn(window); window["per"].text == name(per)) {
        read.spend.add({per, total.day, total.amount});
      }
    }
  }
  return read;
}

// The file's checkpoint may be incomplete, if a crash came just as the file was begun.
Result<bool> replay(const std::filesystem::path& file, Ledger& ledger) {
  int64_t missing = 0;
  const auto read = readLines({&file, 1}, [&](const Line& line) {
    if (line.number == 1) {
      const Json head = Json::parse(line.text).value_or(Json());
      ledger.id = head["ledger"].text;
      missing = integerIn(head["spend_records"]);
    }
    missing -= missing > 0 && config::contains(line.text, kSpendKind) ? 1 : 0;
    ledger.read(line.text);
    return true;
  });
  return read.map([missing] { return missing <= 0; });
}

} // namespace

std::optional<Posting> Posting::of(const Json& record) {
  const Json& charge = record["charge"];
  return charge.isNull() ? std::nullopt
                         : std::optional(Posting{record["key"].text, chargeIn(charge)});
}

Result<Ledger> Ledger::recover(const Paths& files) {
  for (size_t first = files.size() - 1;; --first) {
    Ledger ledger;
    Result<bool> is_whole = replay(files[first], ledger);
    if (is_whole && !*is_whole && first > 0) {
      continue;
    }
    for (size_t later = first + 1; is_whole && later < files.size(); ++later) {
      is_whole = replay(files[later], ledger);
    }
    return is_whole.map([&ledger](bool) { return std::move(ledger); });
  }
}

void Ledger::read(std::string_view lines) {
  while (!lines.empty()) {
    const std::string_view line = lines.substr(0, lines.find('\n'));
    lines.remove_prefix(std::min(line.size() + 1, lines.size()));
    if (!config::contains(line, kChargeMember) && !config::contains(line, kSpendKind)) {
      continue;
    }
    const Json record = Json::parse(line).value_or(Json());
    if (const std::optional<Posting> posting = Posting::of(record)) {
      post(*posting);
      continue;
    }
    gateways = record["gateways"].count().value_or(gateways);
    for (const Json& entry : record["keys"].items) {
      if (const KeySpend stated = spendIn(entry); record["own"].isTrue()) {
        own[stated.key] = stated.spend;
      } else if (record["ledger"].text != id) {
        peers[record["ledger"].text][stated.key] = stated;
      }
    }
  }
}

Ledger::Checkpoint Ledger::checkpoint() {
  const int32_t today = dayOf(wallMicros());
  Checkpoint made;
  const auto state = [&](SpendStated record, std::span<const KeySpend> keys) {
    record.keys = keys;
    for (size_t part = 0; part < countParts(record); ++part, ++made.records) {
      made.drafts += encode(record, part);
    }
  };
  std::erase_if(own, [today](const auto& entry) { return !entry.second.hasOpen(today); });
  std::vector<KeySpend> keys;
  for (const auto& [key, spend] : own) {
    keys.push_back({key, spend});
  }
  if (!keys.empty() || gateways > 0) {
    state({id, true, gateways}, keys);
  }
  for (auto& [ledger, by_key] : peers) {
    std::erase_if(by_key,
                  [today](const auto& entry) { return !entry.second.spend.hasOpen(today); });
    keys.clear();
    std::ranges::copy(by_key | std::views::values, std::back_inserter(keys));
    if (!keys.empty()) {
      state({ledger, false, gateways}, keys);
    }
  }
  std::erase_if(peers, [](const auto& entry) { return entry.second.empty(); });
  return made;
}

} // namespace warmgate::journal
