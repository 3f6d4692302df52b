// Rotation, compression, retention and id filters, and reading across them.
#include <atomic>
#include <thread>

#include <fcntl.h>
#include <fmt/core.h>

#include "journal/audit/show/lookup.h"
#include "journal/audit/show/tail.h"
#include "journal/reader/id_filter.h"
#include "tests/journal/journal_fixture.h"

namespace warmgate::journal {
namespace {

namespace fs = std::filesystem;
using testing::HasSubstr;

class ArchiveTest : public JournalFixture {
protected:
  ArchiveTest() {
    settings_.sync = config::JournalSync::Strict;
    settings_.rotate = 4 * kKiB;
  }

  void writeCalls(Writer& writer, int count) {
    for (int i = 0; i < count; ++i, ++calls_) {
      const std::string id = "call-" + std::to_string(calls_);
      writeCall(writer, id, id);
    }
    writer.flush();
  }

  void waitUntilArchived() const {
    FolderWatch(dir_).waitUntil([this] { return IdFilter(*(files().end() - 2)).isCurrent(); });
  }

  void writeArchivedRun() {
    const auto writer = open();
    writer->append(ConfigLoaded{"abc"});
    writeCalls(*writer, 30);
    waitUntilArchived();
  }

  size_t recordsFound(std::string_view id, bool use_filters = true) const {
    const Findings findings = must(findCalls({dir_}, id, {use_filters}));
    return findings.calls.empty() ? 0 : findings.calls[0].records.size();
  }

  int calls_ = 0;
};

TEST_F(ArchiveTest, EachFileKeepsToItsSizeAndStartsWithTheRunsState) {
  writeArchivedRun();
  EXPECT_EQ(expectIntact().verdict(), "intact");
  const Paths all = files();
  ASSERT_GT(all.size(), 4);
  for (const fs::path& file : std::span(all).subspan(1, all.size() - 2)) {
    EXPECT_THAT(fs::file_size(file), testing::AllOf(testing::Gt(3 * kKiB), testing::Le(4 * kKiB)));
    const ParsedRecord first = must(firstRecordOf(file)).value();
    EXPECT_EQ(first.kind(), "file_opened");
    EXPECT_EQ(first.seq(), firstSeqOf(file));
    EXPECT_THAT(contents(file), HasSubstr(R"("digest":"abc","repeated":true})"));
  }
}

TEST_F(ArchiveTest, ClosedFilesAreCompressedAndReadAsBefore) {
  writeArchivedRun();
  const Verification plain = expectIntact();
  settings_.compress = true;
  const auto writer = open();
  FolderWatch(dir_).waitUntil([this] { return isCompressed(*(files().end() - 2)); });
  waitUntilArchived();
  EXPECT_EQ(std::ranges::count_if(files(), isCompressed), files().size() - 1);
  EXPECT_EQ(fs::status(files()[0]).permissions(), fs::perms(0600));
  EXPECT_EQ(must(verify(dir_, plain.head)).given_head_seq, plain.records - 1);
  EXPECT_EQ(recordsFound("call-7"), 2);
}

TEST_F(ArchiveTest, ADamagedOrShortCompressedFileIsAFault) {
  settings_.compress = true;
  writeArchivedRun();
  const fs::path file = files()[1];
  const std::string whole = contents(file);
  std::ofstream(file) << whole.substr(0, whole.size() - 1);
  EXPECT_THAT(describe(must(verify(dir_))), HasSubstr("the compressed file is cut short"));
  std::ofstream(file) << whole.substr(0, whole.size() - 1) << static_cast<char>(~whole.back());
  EXPECT_THAT(describe(must(verify(dir_))), HasSubstr("the compressed file is damaged"));
  EXPECT_EQ(must(verify(dir_)).fault->place.file, file.filename());
}

// A folder this large takes several reads to list.
TEST_F(ArchiveTest, AListingMissesNoFileThatIsCompressedOrBegunMeanwhile) {
  constexpr int64_t kFiles = 1500;
  fs::create_directory(dir_);
  for (int64_t seq = 0; seq < kFiles; ++seq) {
    std::ofstream(dir_ / fileName(seq)).flush();
  }
  std::atomic<bool> done = false;
  const std::jthread gateway([&] {
    for (int64_t seq = 0; seq < 2 * kFiles; ++seq) {
      std::ofstream(dir_ / fileName(kFiles + seq)).flush();
      fs::rename(dir_ / fileName(seq), compressedPath(dir_ / fileName(seq)));
    }
    done = true;
  });
  do {
    const Paths listed = files();
    ASSERT_EQ(firstSeqOf(listed.back()), std::ssize(listed) - 1);
  } while (!done);
}

TEST_F(ArchiveTest, ACompressedTwinMustMatchItsPlainFile) {
  writeArchivedRun();
  const fs::path file = files()[1];
  const auto make_twin_from = [&](const fs::path& source) {
    EXPECT_TRUE(writeAtomically(compressedPath(file), [&](const File& to) {
      return compress(must(File::open(source, O_RDONLY)), to, {});
    }));
  };
  make_twin_from(file);
  expectIntact();
  make_twin_from(files()[2]);
  EXPECT_THAT(describe(must(verify(dir_))), HasSubstr(".zst:1: it differs from the plain file"));
}

TEST_F(ArchiveTest, AFilterSparesAReadingButNeverHidesAnId) {
  writeArchivedRun();
  const fs::path file = files()[0];
  EXPECT_TRUE(IdFilter(file).mayHold("call-0"));
  int false_hits = 0;
  for (int i = 0; i < 1000; ++i) {
    false_hits += IdFilter(file).mayHold("absent-" + std::to_string(i)) ? 1 : 0;
  }
  EXPECT_LT(false_hits, 10);

  const std::string sound = contents(filterPath(file));
  for (const std::string& broken : {std::string(), std::string(sound.size(), '\0'),
                                    contents(filterPath(files()[1])), sound.substr(1)}) {
    std::ofstream(filterPath(file)) << broken;
    EXPECT_FALSE(IdFilter(file).isCurrent());
    EXPECT_EQ(recordsFound("call-0"), 2);
  }
  ASSERT_TRUE(IdFilter::build(file));
  EXPECT_EQ(contents(filterPath(file)), sound);

  // Only an edit that keeps the file's size escapes its filter.
  std::string text = contents(file);
  std::ofstream(file) << text.replace(text.find("call-0"), 6, "edited");
  EXPECT_EQ(recordsFound("edited"), 0);
  EXPECT_EQ(recordsFound("edited", false), 1);
  std::ofstream(file, std::ios::app) << '\n';
  EXPECT_EQ(recordsFound("edited"), 1);
}

TEST_F(ArchiveTest, RetentionKeepsWhatIsYoung) {
  settings_.retain = std::chrono::hours(1);
  writeArchivedRun();
  EXPECT_EQ(expectIntact().first_seq, 0);
}

TEST_F(ArchiveTest, RetentionSaysWhatItRemovedAndSparesAnOpenCall) {
  settings_.retain = Duration(1);
  auto writer = open();
  const FolderWatch watch(dir_);
  writeCalls(*writer, 10);
  const CallBegan slow{{"slow", "slow"}};
  const Reservation room = writer->append(slow);
  writeCalls(*writer, 10);
  watch.waitUntil([this] { return contents(files()[0]).find("slow") != std::string::npos; });
  writer->append(CallEnded{slow}, room);
  writer->flush();
  watch.waitUntil([this] { return files().size() == 1 || firstSeqOf(files()[0]) > 45; });
  writer.reset();

  const Verification found = expectIntact();
  EXPECT_EQ(found.verdict(), "intact");
  EXPECT_EQ(found.first_seq, firstSeqOf(files()[0]));
  EXPECT_THAT(describe(found), HasSubstr("says that retention removed the files before"));
  EXPECT_FALSE(fs::exists(dir_ / filterPath(fileName(0))));
}

TEST_F(ArchiveTest, AJournalThatRetentionCutInTheMiddleOfACallVerifies) {
  auto writer = open();
  const CallBegan slow{{"slow", "slow"}};
  const Reservation room = writer->append(slow);
  writer->append(PrewarmEnded{"w"}, writer->append(PrewarmBegan{"w"}));
  writeCalls(*writer, 10);
  writer->append(PrefixHeld{.ids = slow.ids, .warm_id = "w", .sent = Cost{}}, room);
  writer->append(CallEnded{slow}, room);
  writer.reset();
  const ParsedRecord second = must(firstRecordOf(files()[1])).value();
  fs::remove(files()[0]);
  EXPECT_THAT(describe(must(verify(dir_))), HasSubstr("no file_removed record accounts for that"));

  const Verification before = must(verify(dir_));
  std::ofstream(dir_ / fileName(1000))
      << R"({"v":1,"seq":)" << records().back().seq() + 1 << R"(,"prev":")" << before.head
      << R"(","run":"next","ts_us":1,"kind":"run_opened"})" << '\n';
  std::ofstream(files().back(), std::ios::app)
      << R"({"v":1,"seq":)" << records().back().seq() + 1 << R"(,"prev":")"
      << must(verify(dir_)).head << R"(","run":"next","ts_us":1,"kind":"file_removed","next_seq":)"
      << second.seq() << R"(,"last_hash":")" << second.prev() << "\"}\n";
  EXPECT_EQ(expectIntact().runs.at(0).unended, 0);

  // Anyone could have added that record, and no earlier head says otherwise.
  const std::string later_head = expectIntact().head;
  for (const std::string& head : {before.head, std::string(second.prev()), later_head}) {
    const Verification found = must(verify(dir_, head));
    EXPECT_FALSE(found.fault) << describe(found);
    EXPECT_EQ(describe(found).find("does not vouch") == std::string::npos, head == later_head);
  }
  EXPECT_THAT(describe(must(verify(dir_, before.head))),
              HasSubstr(fmt::format("nothing from seq {} up to there", second.seq())));
}

TEST_F(ArchiveTest, TailFollowsThroughRotationCompressionAndARestart) {
  settings_.compress = true;
  auto writer = open();
  writeCalls(*writer, 20);
  const RecordFilter filter{.fields = {{"kind", {"*_ended"}}, {"model", {}}}};
  Tail tail(dir_, filter, [](std::string_view warning) { ADD_FAILURE() << warning; });
  std::vector<std::string> seen;
  const Tail::Visit note = [&seen](const ParsedRecord& record) {
    seen.emplace_back(record["rid"].text());
  };
  std::ranges::for_each(must(tail.start(12)), note);
  for (int round = 0; round < 2; ++round) {
    writeCalls(*writer, 15);
    waitUntilArchived();
    writer.reset();
    writer = open();
    while (must(tail.poll(note))) {
    }
  }
  ASSERT_EQ(seen.size(), 42);
  for (size_t i = 0; i < seen.size(); ++i) {
    EXPECT_EQ(seen[i], "call-" + std::to_string(i + 8));
  }
}

TEST_F(ArchiveTest, TailWaitsForALineToBeWholeEvenIfItIsTakenBack) {
  writeRun();
  const std::string text = contents(files()[0]);
  const size_t second_line = text.find('\n') + 1;
  std::ofstream(files()[0]) << text.substr(0, second_line) << "half of another li";
  const RecordFilter filter;
  Tail tail(dir_, filter, [](std::string_view warning) { ADD_FAILURE() << warning; });
  EXPECT_EQ(must(tail.start(10)).size(), 1);
  std::vector<std::string> seen;
  const Tail::Visit note = [&seen](const ParsedRecord& record) {
    seen.push_back(summarize(record));
  };
  EXPECT_FALSE(must(tail.poll(note)));
  std::ofstream(files()[0]) << text;
  EXPECT_TRUE(must(tail.poll(note)));
  EXPECT_THAT(seen, testing::ElementsAre(testing::EndsWith("Z config_loaded    digest=abc"),
                                         testing::EndsWith("rows_written=2 rows_dropped=0")));
}

} // namespace
} // namespace warmgate::journal
