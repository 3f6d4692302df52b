#include <array>
#include <future>
#include <thread>

#include <fmt/format.h>
#include <openssl/sha.h>
#include <sys/resource.h>

#include "journal/writer/queue.h"
#include "journal/writer/syncer.h"
#include "tests/journal/journal_fixture.h"

namespace warmgate::journal {
namespace {

namespace fs = std::filesystem;
using testing::ElementsAre;
using testing::HasSubstr;
using WriterTest = JournalFixture;

constexpr CallBegan kAnyCall{{"client", "rid"}, 1, "chat", "model"};

std::string sha256(std::string_view text) {
  std::array<unsigned char, SHA256_DIGEST_LENGTH> digest{};
  SHA256(reinterpret_cast<const unsigned char*>(text.data()), text.size(), digest.data());
  return fmt::format("{:02x}", fmt::join(digest, ""));
}

// While it lives, the kernel cuts writes short at this file size, as a full disk would.
class FileSizeLimit {
public:
  explicit FileSizeLimit(rlim_t bytes) {
    getrlimit(RLIMIT_FSIZE, &before_);
    const rlimit limit{bytes, before_.rlim_max};
    setrlimit(RLIMIT_FSIZE, &limit);
  }
  ~FileSizeLimit() { setrlimit(RLIMIT_FSIZE, &before_); }

private:
  rlimit before_{};
};

TEST_F(WriterTest, NumbersAndChainsAcrossRuns) {
  writeRun();
  writeRun();
  EXPECT_EQ(kinds(), "run_opened config_loaded run_closed run_opened config_loaded run_closed");
  EXPECT_THAT(files(), ElementsAre(dir_ / "00000000000000000000.jsonl",
                                   dir_ / "00000000000000000003.jsonl"));
  const auto all = records();
  std::string prev(64, '0');
  int64_t seq = 0;
  for (const ParsedRecord& record : all) {
    EXPECT_EQ(record.seq(), seq++);
    EXPECT_EQ(record["prev"].text(), prev);
    prev = sha256(record.line());
  }
  EXPECT_EQ(expectIntact().head, prev);
  EXPECT_NE(all[0]["run"].text(), all[3]["run"].text());
  EXPECT_EQ(all[5]["rows_written"].integer(), 2);
  EXPECT_EQ(all[5]["rows_dropped"].integer(), 0);
  EXPECT_THAT(warnings_, testing::IsEmpty());
}

TEST_F(WriterTest, StatsDescribeWhatIsInTheFile) {
  const auto writer = open();
  writer->append(ConfigLoaded{"abc"});
  writer->flush();
  const auto all = records();
  ASSERT_EQ(all.size(), 2);
  EXPECT_EQ(writer->stats().rows_written, 2);
  EXPECT_EQ(writer->stats().head, sha256(all[1].line()));
  EXPECT_EQ(writer->run(), all[1]["run"].text());
  EXPECT_EQ(writer->run().size(), 16);
}

TEST_F(WriterTest, WritesWithoutBeingFlushed) {
  const auto writer = open();
  const FolderWatch watch(dir_);
  writer->append(ConfigLoaded{"abc"});
  watch.waitUntil([this] { return contents(files()[0]).ends_with("abc\"}\n"); });
  EXPECT_EQ(kinds(), "run_opened config_loaded");
}

TEST_F(WriterTest, KeepsTheJournalPrivateButLeavesAFolderInUseAlone) {
  writeRun();
  EXPECT_EQ(fs::status(dir_).permissions(), fs::perms(0700));
  EXPECT_EQ(fs::status(files()[0]).permissions(), fs::perms(0600));
  fs::permissions(dir_, fs::perms(0750));
  writeRun();
  EXPECT_EQ(fs::status(dir_).permissions(), fs::perms(0750));
}

TEST_F(WriterTest, RefusesASecondWriter) {
  const auto first = open();
  EXPECT_THAT(errorOf(Writer::open(options())), HasSubstr("another process is writing it"));
  EXPECT_EQ(kinds(), "run_opened");
}

TEST_F(WriterTest, NamesAFolderThatItCannotCreate) {
  std::ofstream(dir_) << "a file";
  EXPECT_THAT(errorOf(Writer::open(options())),
              HasSubstr("cannot create the journal folder " + dir_.native()));
}

TEST_F(WriterTest, SetsATornTailAside) {
  writeRun();
  const std::string torn = R"({"v":1,"se)" + std::string(200'000, '\0');
  std::ofstream(files()[0], std::ios::app) << torn;
  writeRun();
  EXPECT_EQ(expectIntact().records, 6);
  EXPECT_TRUE(contents(dir_ / "00000000000000000000.torn") == torn);
  EXPECT_THAT(warnings_, ElementsAre(HasSubstr("200010 bytes were set aside")));
}

TEST_F(WriterTest, ContinuesPastALastFileThatHoldsNoRecord) {
  writeRun();
  std::ofstream(dir_ / "00000000000000000003.jsonl").flush();
  writeRun();
  std::ofstream(dir_ / "00000000000000000006.jsonl") << R"({"v":1)";
  writeRun();
  EXPECT_EQ(expectIntact().records, 9);
  EXPECT_EQ(files().size(), 3);
}

TEST_F(WriterTest, DoesNotGuessWhereADamagedJournalEnds) {
  writeRun();
  fs::copy(files()[0], dir_ / "00000000000000000009.jsonl");
  EXPECT_THAT(errorOf(Writer::open(options())), HasSubstr("would sort before it"));
  std::ofstream(files()[1], std::ios::app) << "nonsense\n";
  EXPECT_THAT(errorOf(Writer::open(options())), HasSubstr("the line is not JSON"));
  std::ofstream(dir_ / "notes.jsonl") << "mine";
  EXPECT_THAT(errorOf(Writer::open(options())), HasSubstr("not a file of the journal"));
  EXPECT_EQ(contents(dir_ / "notes.jsonl"), "mine");
}

TEST_F(WriterTest, AFullDiskLosesWholeRecordsAndSaysSo) {
  settings_.sync = config::JournalSync::Interval;
  auto writer = open();
  const std::string name(1000, 'd');
  {
    // Room for one of these records and most of a second.
    const FileSizeLimit limit(fs::file_size(files()[0]) + 2000);
    for (int i = 0; i < 5; ++i) {
      writer->append(EndpointChanged{name});
    }
    writer->flush();
  }
  EXPECT_THAT(kinds(), testing::StartsWith("run_opened endpoint_changed"));
  EXPECT_EQ(writer->stats().rows_dropped, 4);
  writer->append(EndpointChanged{"gpu"});
  writer.reset();
  EXPECT_THAT(kinds(), testing::EndsWith("records_dropped endpoint_changed run_closed"));
  const Verification found = expectIntact();
  EXPECT_EQ(found.recordsDropped(), 4);
  EXPECT_EQ(records().back()["rows_dropped"].integer(), 4);
  EXPECT_EQ(records().back()["rows_written"].integer(), found.records - 1);
  EXPECT_THAT(warnings_, ElementsAre(HasSubstr("File too large"), HasSubstr("written again")));
}

TEST_F(WriterTest, StaysWholeWhereverAWriteIsCut) {
  const auto writer = open();
  uint64_t appended = 0;
  for (rlim_t room = 0; room < 700; ++room) {
    const FileSizeLimit limit(fs::file_size(files()[0]) + room);
    for (int i = 0; i < 3; ++i, ++appended) {
      writer->append(EndpointChanged{"gpu"});
    }
    writer->flush();
  }
  writer->flush();
  uint64_t written = 0;
  for (const ParsedRecord& record : records()) {
    written += record.kind() == "endpoint_changed" ? 1 : 0;
  }
  EXPECT_GT(written, 0);
  EXPECT_LT(written, appended);
  EXPECT_EQ(expectIntact().recordsDropped(), appended - written);
  EXPECT_EQ(writer->stats().rows_dropped, appended - written);
}

TEST_F(WriterTest, TheNextRunCountsWhatADiskThatStayedFullLost) {
  auto writer = open();
  {
    const FileSizeLimit limit(fs::file_size(files()[0]) + 10);
    writer->append(ConfigLoaded{"abc"});
    writer.reset();
  }
  EXPECT_EQ(kinds(), "run_opened");
  EXPECT_THAT(warnings_, testing::Contains(HasSubstr("this run stays open")));
  writeRun();
  writeRun();
  const Verification found = expectIntact();
  EXPECT_EQ(found.runs.at(0).end, RunSummary::End::CutOff);
  EXPECT_EQ(found.runs.at(0).dropped, 1);
  EXPECT_EQ(found.recordsDropped(), 1);
}

TEST_F(WriterTest, CountsRecordsThatComeAfterItHasClosed) {
  auto writer = open();
  writer->close();
  std::optional<bool> synced;
  writer->append(CallEnded{.began = kAnyCall},
                 writer->append(kAnyCall, [&synced](bool answer) { synced = answer; }));
  EXPECT_EQ(synced, false);
  EXPECT_EQ(writer->stats().rows_dropped, 2);
  writer.reset();
  EXPECT_EQ(expectIntact().recordsDropped(), 2);
  writeRun();
  EXPECT_EQ(kinds(), "run_opened run_closed run_opened records_dropped config_loaded run_closed");
  EXPECT_EQ(expectIntact().runs.at(0).dropped, 2);
  EXPECT_EQ(expectIntact().verdict(), "incomplete");
}

TEST_F(WriterTest, ACallInTheJournalGetsItsEndingWhenTheDiskIsBack) {
  auto writer = open();
  const Reservation room = writer->append(kAnyCall);
  writer->flush();
  {
    const FileSizeLimit limit(fs::file_size(files()[0]));
    writer->append(AttemptFailed{kAnyCall.ids}, room);
    writeCall(*writer, "new");
    writer->append(CallEnded{.began = kAnyCall}, room);
    writer->flush();
    EXPECT_TRUE(writer->isAvailable());
  }
  writer.reset();
  EXPECT_EQ(kinds(), "run_opened call_began records_dropped attempt_failed call_ended "
                     "durability_changed run_closed");
  EXPECT_EQ(expectIntact().recordsDropped(), 2);
}

TEST_F(WriterTest, SplitsPricesThatWouldMakeALineTooLongToRead) {
  std::vector<config::Endpoint> endpoints(40);
  for (config::Endpoint& endpoint : endpoints) {
    endpoint.prices.entries.assign(250, {std::string(100, 'm'), {}});
  }
  open()->append(ConfigLoaded{"abc", endpoints});
  expectIntact();
  size_t prices = 0;
  for (const ParsedRecord& record : records()) {
    record["prices"].forEach([&prices](auto, auto) { ++prices; });
  }
  EXPECT_EQ(prices, 10'000);
}

TEST_F(WriterTest, EveryCallThatBeganHasRoomToEnd) {
  WriterOptions small = options();
  small.queue_bytes = 16 * kKiB;
  auto writer = must(Writer::open(small));
  std::vector<Reservation> reservations;
  const auto rid = [](size_t number) { return std::to_string(number); };
  for (size_t i = 0; reservations.empty() || reservations.back().bytes > 0; ++i) {
    reservations.push_back(writer->append(CallBegan{{"client", rid(i)}}));
  }
  reservations.pop_back();
  const std::string long_id(1000, '\x01'); // Six bytes each once escaped: past the reservation.
  for (size_t i = 0; i < reservations.size(); ++i) {
    writer->append(CallEnded{.began = {{"client", rid(i)}}, .upstream_rid = long_id},
                   reservations[i]);
  }
  writer->flush();
  writer->append(CallEnded{.began = kAnyCall}, {}); // The call that found no room to begin.
  writer.reset();
  const Verification found = expectIntact();
  EXPECT_EQ(found.recordsDropped(), 1);
  EXPECT_EQ(found.records, 2 * reservations.size() + 4);
  EXPECT_THAT(warnings_, testing::Contains(HasSubstr("queue is full")));
}

TEST_F(WriterTest, ThreadsLoseNothingAndKeepTheirOwnOrder) {
  constexpr int kThreads = 4;
  constexpr int kCalls = 1000;
  {
    const auto writer = open();
    std::vector<std::jthread> threads;
    threads.reserve(kThreads);
    for (int thread = 0; thread < kThreads; ++thread) {
      threads.emplace_back([&writer, rid = std::to_string(thread)] {
        for (int i = 0; i < kCalls; ++i) {
          const CallBegan call{{rid, rid}, i};
          writer->append(CallEnded{.began = call}, writer->append(call));
        }
        writer->flush();
        EXPECT_EQ(writer->stats().rows_dropped, 0);
      });
    }
  }
  EXPECT_EQ(expectIntact().records, 2 * kThreads * kCalls + 2);
  std::array<int64_t, kThreads> seen{};
  for (const ParsedRecord& record : records()) {
    if (record["rid"]) {
      ASSERT_EQ(record["arrival_ts_us"].integer(), seen.at(record["rid"].text()[0] - '0')++ / 2);
    }
  }
}

TEST(Queue, ABatchHoldsItsRoomUntilItIsFinished) {
  Queue queue(10);
  Queue::Batch batch;
  EXPECT_TRUE(queue.push("12345678", {}, {}));
  queue.take(batch, {});
  EXPECT_EQ(batch.chunks.at(0).text, "12345678");
  EXPECT_FALSE(queue.push("abc", {}, {}));
  queue.finish(batch);
  EXPECT_TRUE(queue.push("def", {}, {}));
  queue.take(batch, {});
  EXPECT_EQ(batch.chunks.at(0).text, "def");
  EXPECT_EQ(batch.dropped, 1);
}

TEST(Syncer, RequestsDuringASlowSyncDoNotWaitAndShareOneMore) {
  Syncer syncer;
  std::promise<void> began;
  std::promise<void> may_finish;
  int syncs = 0;
  std::thread thread([&] {
    syncer.run(std::chrono::hours(1), [&] {
      if (++syncs == 1) {
        began.set_value();
        may_finish.get_future().wait();
      }
      return true;
    });
  });
  syncer.request(false);
  began.get_future().wait();
  syncer.request(false);
  syncer.request(false);
  syncer.stop();
  may_finish.set_value();
  thread.join();
  EXPECT_EQ(syncs, 2);
}

} // namespace
} // namespace warmgate::journal
