#pragma once

#include <fmt/core.h>

#include "journal/format/chain.h"
#include "tests/journal/journal_fixture.h"

namespace warmgate::journal {

// Writes a sound chain of whatever records it is given, as a later release or a forger might. Each
// is its kind, a space and its own fields, with ' for ". The first has `ts_us` 0, the next 1.
inline void forge(const std::filesystem::path& dir, const std::vector<std::string>& records,
                  const std::string& run = "r") {
  std::filesystem::remove_all(dir);
  std::filesystem::create_directory(dir);
  std::ofstream file(dir / fileName(0));
  HashChain chain = must(HashChain::create());
  Link link;
  for (std::string record : records) {
    std::ranges::replace(record, '\'', '"');
    const size_t space = std::min(record.find(' '), record.size());
    const std::string line = fmt::format(
        R"({{"v":1,"seq":{0},"prev":"{1}","run":"{2}","ts_us":{0},"kind":"{3}"{4}{5}}})", link.seq,
        link.prev(), run, record.substr(0, space), space < record.size() ? "," : "",
        record.substr(space));
    file << line << '\n';
    link = chain.after(link.seq, line);
  }
}

} // namespace warmgate::journal
