#pragma once

#include <array>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <sstream>
#include <stdexcept>
#include <string>
#include <vector>

#include <gmock/gmock.h>
#include <sys/inotify.h>
#include <unistd.h>

#include "config/base/wall_time.h"
#include "journal/audit/verify/verify.h"
#include "journal/reader/parsed_record.h"
#include "journal/reader/reader.h"
#include "journal/writer/writer.h"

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

// A call that is over as soon as it has begun.
inline void writeCall(Writer& writer, std::string_view rid,
                      std::string_view client_rid = "client") {
  const CallBegan call{{client_rid, rid}, wallMicros(), "chat", "model"};
  writer.append(CallEnded{.began = call}, writer.append(call));
}

// Wakes at each change in a folder, so that a test can await the work of the writer's threads.
class FolderWatch {
public:
  explicit FolderWatch(const std::filesystem::path& dir) : fd_(inotify_init1(IN_CLOEXEC)) {
    inotify_add_watch(fd_, dir.c_str(), IN_MODIFY | IN_MOVED_TO | IN_CREATE | IN_DELETE);
  }
  ~FolderWatch() { close(fd_); }

  template <typename Condition>
  void waitUntil(Condition holds) const {
    std::array<char, 4096> events{};
    while (!holds()) {
      ASSERT_GT(read(fd_, events.data(), events.size()), 0);
    }
  }

private:
  const int fd_;
};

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
    settings_.dir = dir_;
    return {.settings = settings_, .version = "1.2.3", .warn = [this](std::string_view message) {
              warnings_.emplace_back(message);
            }};
  }

  std::unique_ptr<Writer> open() { return must(Writer::open(options())); }
  std::vector<std::filesystem::path> files() const { return must(listFiles(dir_)); }

  // Three records: `run_opened`, `config_loaded`, `run_closed`.
  void writeRun() { open()->append(ConfigLoaded{"abc"}); }

  std::vector<ParsedRecord> records() const {
    std::vector<ParsedRecord> all;
    EXPECT_TRUE(readLines(files(), [&all](const Line& line) {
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

  // A copy of the folder as it is now, which is what a killed process would leave.
  void crash(std::unique_ptr<Writer> writer) {
    writer->flush();
    const std::filesystem::path copy = dir_.parent_path() / "crashed";
    std::filesystem::create_directory(copy);
    for (const std::filesystem::path& file : files()) {
      std::filesystem::copy(file, copy);
    }
    writer.reset();
    std::filesystem::remove_all(dir_);
    std::filesystem::rename(copy, dir_);
  }

  std::filesystem::path dir_;
  config::Journal settings_;
  std::vector<std::string> warnings_;
};

} // namespace warmgate::journal
