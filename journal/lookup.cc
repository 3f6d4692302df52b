#include "journal/lookup.h"

#include <fmt/format.h>

#include "journal/reader.h"
#include "journal/text.h"

namespace warmgate::journal {
namespace {

// Returns how many lines were unreadable. One damaged line should not hide the others.
Result<uint64_t> readRecords(const std::filesystem::path& dir,
                             const std::function<void(const ParsedRecord&)>& visit) {
  ParsedRecord record;
  uint64_t unreadable = 0;
  const auto read = readLines(dir, [&](const Line& line) {
    if (record.parse(line.text)) {
      visit(record);
    } else if (!line.torn) {
      ++unreadable;
    }
    return true;
  });
  return read.map([&] { return unreadable; });
}

// Notes what a call waited for, to be filled in by a second reading.
void expectWarmer(Findings& findings, const ParsedRecord& wait) {
  if (const std::string_view warm_id = wait["warm_id"].text(); !warm_id.empty()) {
    findings.warmers.try_emplace(std::string(warm_id));
  }
  if (const std::string_view rid = wait["warmer_rid"].text(); !rid.empty()) {
    findings.client_rids.try_emplace(std::string(rid));
  }
}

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

std::string callJson(const FoundCall& call) {
  std::vector<std::string_view> lines;
  lines.reserve(call.records.size());
  for (const ParsedRecord& record : call.records) {
    lines.push_back(record.line());
  }
  return fmt::format(R"({{"records":[{}]}})", fmt::join(lines, ","));
}

// Each record once, in the journal's order.
std::vector<std::string_view> prewarmLines(const Findings& findings) {
  std::map<int64_t, std::string_view> by_seq;
  for (const auto& [warm_id, warmer] : findings.warmers) {
    for (const auto* record : {&warmer.began, &warmer.ended, &warmer.cost}) {
      if (*record) {
        by_seq.emplace((*record)->seq(), (*record)->line());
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

} // namespace

Result<Findings> findCalls(const std::filesystem::path& dir, std::string_view id,
                           size_t max_calls) {
  Findings findings;
  std::map<std::string, size_t, std::less<>> index_by_rid;
  auto unreadable = readRecords(dir, [&](const ParsedRecord& record) {
    const std::string_view rid = record["rid"].text();
    if (rid.empty() || (rid != id && record["client_rid"].text() != id)) {
      return;
    }
    auto known = index_by_rid.find(rid);
    if (known == index_by_rid.end()) {
      if (findings.calls.size() == max_calls) {
        findings.more_calls = true;
        return;
      }
      known = index_by_rid.emplace(rid, findings.calls.size()).first;
      findings.calls.emplace_back();
    }
    findings.calls[known->second].records.push_back(record);
    if (record.kind() == "prefix_held") {
      expectWarmer(findings, record);
    }
  });
  if (unreadable && !(findings.warmers.empty() && findings.client_rids.empty())) {
    unreadable =
        readRecords(dir, [&](const ParsedRecord& record) { fillInWarmers(findings, record); });
  }
  if (!unreadable) {
    return fail(unreadable.error());
  }
  findings.unreadable_lines = *unreadable;
  return findings;
}

std::string toJson(const Findings& findings) {
  std::vector<std::string> calls;
  calls.reserve(findings.calls.size());
  for (const FoundCall& call : findings.calls) {
    calls.push_back(callJson(call));
  }
  return printableJson(fmt::format(R"({{"calls":[{}],"prewarm_records":[{}]}})",
                                   fmt::join(calls, ","), fmt::join(prewarmLines(findings), ","))) +
         '\n';
}

} // namespace warmgate::journal
