#include "journal/audit/show/lookup.h"

#include <algorithm>

#include "journal/audit/show/id_search.h"
#include "journal/codes.h"
#include "journal/format/text.h"

namespace warmgate::journal {
namespace {

void fillInWarmers(Findings& findings, const ParsedRecord& record) {
  if (const auto call = findings.client_rids.find(record["rid"].text());
      call != findings.client_rids.end()) {
    call->second = record["client_rid"].text();
  }
  const auto found = findings.warmers.find(record["warm_id"].text());
  if (found == findings.warmers.end()) {
    return;
  }
  FoundWarmer& warmer = found->second;
  const std::string_view kind = record.kind();
  if (kind == "prefix_held") {
    ++warmer.waiters;
  } else if (kind == "prewarm_began") {
    warmer.began = record;
  } else if (kind == "prewarm_ended") {
    warmer.ended = record;
  } else {
    return;
  }
  if (record["sent"]) {
    warmer.cost = record;
  }
}

// Searches one journal in up to three passes: for the id, for the remaining records of the calls
// that it matched, and for their warmers.
class Lookup {
public:
  Lookup(std::string dir, Paths files, const LookupOptions& options, Findings& findings)
      : dir_(std::move(dir)), files_(std::move(files)), options_(options), findings_(findings) {}

  Result<void> run(std::string_view id) {
    return search({std::string(id)}, [&](const ParsedRecord& record) { match(record, id); })
        .and_then([this] {
          return search(partly_read_, [this](const ParsedRecord& record) { complete(record); });
        })
        .and_then([this] {
          return search(warmer_ids_,
                        [this](const auto& record) { fillInWarmers(findings_, record); });
        });
  }

private:
  Result<void> search(const Ids& ids, const std::function<void(const ParsedRecord&)>& visit) {
    const auto unreadable =
        searchIds(files_, ids, options_.use_filters, [&visit](const ParsedRecord& record) {
          visit(record);
          return true;
        });
    return unreadable.map([this](uint64_t count) {
      findings_.unreadable_lines = std::max(findings_.unreadable_lines, count);
    });
  }

  void match(const ParsedRecord& record, std::string_view id) {
    if (record["warmer_rid"].text() == id && record["warmer"].text() == name(WarmerKind::Lead) &&
        findings_.led.size() < options_.max_calls) {
      findings_.led.emplace(record["warm_id"].text());
    }
    if (!hasId(record, id)) {
      return;
    }
    if (record["session"].text() == id && record.kind() == "call_ended") {
      findings_.session.add(record);
    }
    if (record["warm_id"].text() == id) {
      findings_.warm_id = id;
      expectWarmer(record);
    }
    const std::string_view rid = record["rid"].text();
    if (rid.empty() || !admit(rid)) {
      return;
    }
    // Only these two ids appear on every record of a call.
    if (rid == id || record["client_rid"].text() == id) {
      keep(record);
    } else {
      partly_read_.emplace(rid);
    }
  }

  bool admit(std::string_view rid) {
    if (index_by_rid_.contains(rid)) {
      return true;
    }
    if (findings_.calls.size() == options_.max_calls) {
      findings_.more_calls = true;
      return false;
    }
    index_by_rid_.emplace(rid, findings_.calls.size());
    findings_.calls.push_back({dir_});
    return true;
  }

  void complete(const ParsedRecord& record) {
    if (partly_read_.contains(record["rid"].text())) {
      keep(record);
    }
  }

  void keep(const ParsedRecord& record) {
    findings_.calls[index_by_rid_.find(record["rid"].text())->second].records.push_back(record);
    if (record.kind() == "prefix_held") {
      expectWarmer(record);
    }
  }

  void expectWarmer(const ParsedRecord& record) {
    if (const std::string_view warm_id = record["warm_id"].text(); !warm_id.empty()) {
      findings_.warmers.try_emplace(*warmer_ids_.emplace(warm_id).first);
    }
    if (const std::string_view rid = record["warmer_rid"].text(); !rid.empty()) {
      findings_.client_rids.try_emplace(*warmer_ids_.emplace(rid).first);
    }
  }

  const std::string dir_;
  const Paths files_;
  const LookupOptions& options_;
  Findings& findings_;
  std::map<std::string, size_t, std::less<>> index_by_rid_;
  Ids partly_read_;
  Ids warmer_ids_;
};

// Each record once, in the journal's order.
std::vector<std::string_view> prewarmLines(const Findings& findings) {
  std::map<std::pair<int64_t, std::string_view>, std::string_view> by_seq;
  for (const auto& [warm_id, warmer] : findings.warmers) {
    for (const auto* record : {&warmer.began, &warmer.ended, &warmer.cost}) {
      if (*record) {
        by_seq.emplace(std::pair((*record)->seq(), (*record)->run()), (*record)->line());
      }
    }
  }
  std::vector<std::string_view> lines;
  lines.reserve(by_seq.size());
  for (const auto& [seq, line] : by_seq) {
    lines.push_back(line);
  }
  return lines;
}

Result<Findings> findExactly(const Paths& dirs, std::string_view id, const LookupOptions& options) {
  Findings findings;
  for (const std::filesystem::path& dir : dirs) {
    const auto found = journalFiles(dir).and_then([&](Paths files) {
      return Lookup(dirs.size() > 1 ? dir : "", std::move(files), options, findings).run(id);
    });
    if (!found) {
      return fail(found.error());
    }
  }
  // Retention may have taken a file between two readings.
  std::erase_if(findings.calls, [](const FoundCall& call) { return call.records.empty(); });
  std::ranges::stable_sort(findings.calls, {}, [](const FoundCall& call) {
    const ParsedRecord& first = call.records.front();
    return first["arrival_ts_us"].integer().value_or(first.timestamp());
  });
  return findings;
}

// An endpoint is sent "RUN-SERIAL-ATTEMPT", and that is what its log has.
std::optional<std::string_view> ridOfAttempt(std::string_view id) {
  constexpr size_t kRunDigits = 16;
  const size_t last_dash = id.find_last_not_of("0123456789");
  const bool fits = id.find('-') == kRunDigits && std::ranges::count(id, '-') == 2 &&
                    id[last_dash] == '-' && last_dash + 1 < id.size();
  return fits ? std::optional(id.substr(0, last_dash)) : std::nullopt;
}

} // namespace

Result<Findings> findCalls(const Paths& dirs, std::string_view id, const LookupOptions& options) {
  auto findings = findExactly(dirs, id, options);
  const auto rid = findings && findings->isEmpty() ? ridOfAttempt(id) : std::nullopt;
  return rid ? findExactly(dirs, *rid, options) : std::move(findings);
}

std::string toJson(const Findings& findings, std::string_view story) {
  JsonWriter json;
  json.list("calls", findings.calls, [&json](const FoundCall& call) {
    std::vector<std::string_view> lines(call.records.size());
    std::ranges::transform(call.records, lines.begin(), &ParsedRecord::line);
    json.raws("records", lines);
    if (!call.standing.empty()) {
      json.text("standing", call.standing);
    }
  });
  json.raws("prewarm_records", prewarmLines(findings));
  if (!findings.led.empty()) {
    json.texts("led", findings.led);
  }
  if (!findings.session.empty()) {
    json.object("session", [&] { findings.session.write(json); });
  }
  if (findings.more_calls) {
    json.boolean("more_calls", true);
  }
  if (!story.empty()) {
    json.text("story", story);
  }
  return printableLine(json);
}

} // namespace warmgate::journal
