#include "journal/audit/show/id_search.h"

#include <algorithm>
#include <cstring>

#include "journal/reader/id_filter.h"

namespace warmgate::journal {
namespace {

constexpr size_t kMaxNeedles = 4;

// The start of `id` as JSON must spell it, up to the first character that might be escaped.
std::string needleFor(std::string_view id) {
  const auto is_plain = [](char c) { return c >= ' ' && c <= '~' && c != '"' && c != '\\'; };
  const std::string_view plain(id.begin(), std::ranges::find_if_not(id, is_plain));
  return std::string("\"").append(plain).append(plain.size() == id.size() ? "\"" : "");
}

// Shortens the needles until few are left. This works because the ids of one burst differ only in
// their last digits.
std::vector<std::string> needlesFor(const Ids& ids) {
  std::vector<std::string> needles(ids.size());
  std::ranges::transform(ids, needles.begin(), needleFor);
  while (needles.size() > kMaxNeedles) {
    const size_t longest = std::ranges::max(needles, {}, &std::string::size).size();
    for (std::string& needle : needles) {
      needle.resize(std::min(needle.size(), longest - 1));
    }
    std::ranges::sort(needles);
    needles.erase(std::unique(needles.begin(), needles.end()), needles.end());
  }
  return needles;
}

} // namespace

Result<uint64_t> searchIds(const Paths& files, const Ids& ids, bool use_filters,
                           const RecordVisitor& visit) {
  Paths candidates = ids.empty() ? Paths() : files;
  std::erase_if(candidates, [&](const std::filesystem::path& file) {
    const IdFilter filter(file);
    return use_filters &&
           std::ranges::none_of(ids, [&filter](const auto& id) { return filter.mayHold(id); });
  });
  const std::vector<std::string> needles = needlesFor(ids);
  return readRecords(candidates, visit, [&needles](const Line& line) {
    return std::ranges::any_of(needles, [&line](const std::string& needle) {
      return memmem(line.text.data(), line.text.size(), needle.data(), needle.size()) != nullptr;
    });
  });
}

bool hasId(const ParsedRecord& record, std::string_view id) {
  return !id.empty() && std::ranges::any_of(kIdFields, [&](std::string_view field) {
    return record[field].text() == id;
  });
}

} // namespace warmgate::journal
