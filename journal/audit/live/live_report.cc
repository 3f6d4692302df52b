#include "journal/audit/live/live_report.h"

#include <algorithm>

#include "journal/format/text.h"

namespace warmgate::journal {
namespace {

constexpr uintmax_t kEnoughBytes = 64 * kMiB;
constexpr size_t kMostExamples = 8;
constexpr Duration kLongestReading = std::chrono::seconds(1);

} // namespace

void LiveReport::Examples::add(const ParsedRecord& call, std::string_view group) {
  std::erase_if(calls_, [group](const Example& earlier) { return earlier.group == group; });
  calls_.push_front({std::string(call["client_rid"].text()), std::string(call["rid"].text()),
                     std::string(group)});
  calls_.resize(std::min(calls_.size(), kMostExamples));
}

void LiveReport::Examples::write(JsonWriter& json, std::string_view name,
                                 std::string_view group_name) const {
  json.list(name, calls_, [&](const Example& call) {
    json.text("client_rid", call.client_rid);
    json.text("rid", call.rid);
    json.text(group_name, call.group);
  });
}

LiveReport::LiveReport(const std::filesystem::path& dir)
    : dir_(dir), tail_(dir, all_, [](std::string_view) {}) {}

Result<void> LiveReport::start() {
  return journalFiles(dir_).and_then([this](const Paths& files) {
    auto first = files.end();
    for (uintmax_t bytes = 0; first != files.begin() && bytes < kEnoughBytes;) {
      std::error_code gone;
      const uintmax_t size = std::filesystem::file_size(*--first, gone);
      bytes += gone ? 0 : size;
    }
    return tail_.startAt(*first).map([this] { started_ = true; });
  });
}

Result<std::string> LiveReport::update() {
  const MonoTime deadline = monoNow() + kLongestReading;
  Result<bool> more = started_ ? true : start().map([] { return true; });
  while (more && *more && monoNow() < deadline) {
    more = tail_.poll([this](const ParsedRecord& record) { add(record); });
  }
  return more.map([this](bool is_behind) { return describe(is_behind); });
}

void LiveReport::add(const ParsedRecord& record) {
  builder_.add(record);
  misses_.add(record);
  read_ = {read_.since_us.value_or(record.timestamp()), record.timestamp()};
  if (record.kind() == "prefix_held") {
    held_.add(record, record["warm_id"].text());
  } else if (record.kind() == "call_ended" && record["reason"]) {
    not_ok_.add(record, record["reason"].text());
  }
}

std::string LiveReport::describe(bool is_behind) const {
  JsonWriter json;
  json.integer("since_us", read_.since_us);
  json.integer("until_us", read_.until_us);
  json.boolean("behind", is_behind);
  json.object("total", [&] { write(json, report_.total); });
  json.object("misses", [&] { write(json, misses_, kMostExamples); });
  held_.write(json, "last_held", "warm_id");
  not_ok_.write(json, "last_not_ok", "reason");
  return printableLine(json);
}

} // namespace warmgate::journal
