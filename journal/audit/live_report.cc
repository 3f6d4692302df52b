#include "journal/audit/live_report.h"

#include <algorithm>

#include "journal/audit/json_out.h"

namespace warmgate::journal {
namespace {

constexpr uintmax_t kEnoughBytes = 64 * kMiB;
constexpr size_t kMostHolds = 6;
constexpr Duration kLongestReading = std::chrono::seconds(1);

} // namespace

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
  reckoner_.add(record);
  read_ = {read_.since_us.value_or(record.timestamp()), record.timestamp()};
  const std::string_view warm_id = record["warm_id"].text();
  if (record.kind() == "prefix_held" && std::ranges::count(holds_, warm_id, &Hold::warm_id) == 0) {
    holds_.push_front({std::string(record["client_rid"].text()), std::string(record["rid"].text()),
                       std::string(warm_id)});
    holds_.resize(std::min(holds_.size(), kMostHolds));
  }
}

std::string LiveReport::describe(bool is_behind) const {
  JsonOut json;
  json.integer("since_us", read_.since_us);
  json.integer("until_us", read_.until_us);
  json.boolean("behind", is_behind);
  json.object("total", [&] { write(json, report_.total); });
  json.list("last_held", holds_, [&json](const Hold& hold) {
    json.text("client_rid", hold.client_rid);
    json.text("rid", hold.rid);
  });
  return json.finish();
}

} // namespace warmgate::journal
