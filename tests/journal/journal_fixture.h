#pragma once

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <sstream>
#include <stdexcept>
#include <string>
#include <vector>

#include <gmock/gmock.h>

#include "journal/file.h"
#include "journal/parsed_record.h"
#include "journal/reader.h"
#include "journal/verify.h"
#include "journal/writer.h"

namespace warmgate::journal {

template <typename T>
T must(Result<T> result) {
  if (!result) {
    throw std::runtime_error(result.error());
  }
  return std::move(*result);
}

template <typename T>
std::string errorOf(const Result<T>& result) {
  return result ? "no error" : result.error();
}

inline std::string contents(const std::filesystem::path& path) {
  std::ostringstream text;
  text << std::ifstream(path).rdbuf();
  return text.str();
}

// A journal in a folder that does not exist yet, and is removed afterwards.
class JournalFixture : public testing::Test {
protected:
  JournalFixture() {
    std::string pattern = std::filesystem::temp_directory_path() / "warmgate-journal-XXXXXX";
    if (mkdtemp(pattern.data()) == nullptr) {
      throw std::runtime_error("cannot create " + pattern);
    }
    dir_ = std::filesystem::path(pattern) / "journal";
  }

  ~JournalFixture() override { std::filesystem::remove_all(dir_.parent_path()); }

  WriterOptions options() {
    return {.dir = dir_, .version = "1.2.3", .warn = [this](std::string_view message) {
              warnings_.emplace_back(message);
            }};
  }

  std::unique_ptr<Writer> open() { return must(Writer::open(options())); }
  std::vector<std::filesystem::path> files() const { return must(listFiles(dir_)); }

  // Three records: `run_opened`, `config_loaded`, `run_closed`.
  void writeRun() { open()->append(ConfigLoaded{"abc"}); }

  std::vector<ParsedRecord> records() const {
    std::vector<ParsedRecord> all;
    EXPECT_TRUE(readLines(dir_, [&all](const Line& line) {
      EXPECT_FALSE(line.torn);
      EXPECT_EQ(errorOf(all.emplace_back().parse(line.text)), "no error");
      return true;
    }));
    return all;
  }

  std::string kinds() const {
    std::string text;
    for (const ParsedRecord& record : records()) {
      text.append(text.empty() ? "" : " ").append(record.kind());
    }
    return text;
  }

  Verification expectIntact() const {
    Verification found = must(verify(dir_));
    EXPECT_FALSE(found.fault) << describe(found);
    return found;
  }

  std::filesystem::path dir_;
  std::vector<std::string> warnings_;
};

} // namespace warmgate::journal
