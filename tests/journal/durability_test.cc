// What a crash, a power cut and a failing disk leave of the journal.
#include <future>
#include <set>

#include <fmt/core.h>

#include "tests/journal/faulty_disk.h"
#include "tests/journal/journal_fixture.h"

namespace warmgate::journal {
namespace {

namespace fs = std::filesystem;
using config::JournalSync;
using testing::HasSubstr;
using Fault = FaultyDisk::Fault;
using Survives = FaultyDisk::Survives;
using Labels = std::set<std::string>;

constexpr std::array kSurvivals{Survives::None, Survives::All, Survives::FirstHalf,
                                Survives::SecondHalf};
constexpr size_t kForever = 1'000'000;
constexpr CallBegan kCall{{"client", "r1"}, 1, "chat", "model", "key", "trace"};

// Overlapping calls and pre-warms, over several files. It notes what the writer said was synced.
class Workload {
public:
  void run(Writer& writer) {
    constexpr int kCalls = 4;
    Reservation earlier;
    for (int i = 0; i <= kCalls; ++i) {
      const std::string rid = fmt::format("r{}", i);
      const std::string before = fmt::format("r{}", i - 1);
      Reservation room;
      if (i < kCalls) {
        room = writer.append(CallBegan{{rid, rid}}, count("call_began " + rid));
        writer.flush();
      }
      if (i > 0) {
        sendPrewarm(writer, before, earlier);
        writer.append(CallEnded{{{before, before}}}, earlier, count("call_ended " + before));
        writer.flush();
      }
      earlier = room;
    }
  }

  Labels acknowledged() const {
    const std::lock_guard lock(mutex_);
    return acknowledged_;
  }

  int64_t appended() const { return appended_; }

private:
  void sendPrewarm(Writer& writer, const std::string& rid, Reservation of_call) {
    const std::string id = "w" + rid;
    const PrewarmBegan began{.warm_id = id, .warmer_rid = rid};
    writer.append(PrewarmEnded{id}, writer.append(began, count("prewarm_began " + id)));
    writer.flush();
    writer.append(PrefixHeld{.ids = {rid, rid}, .warm_id = id, .sent = Cost{}}, of_call);
    appended_ += 2;
  }

  OnSynced count(const std::string& label) {
    ++appended_;
    return [this, label](bool synced) {
      const std::lock_guard lock(mutex_);
      if (synced) {
        acknowledged_.insert(label);
      }
    };
  }

  mutable std::mutex mutex_;
  Labels acknowledged_;
  int64_t appended_ = 0;
};

struct Aftermath {
  FaultyDisk::Image image;
  Labels acknowledged;
};

class DurabilityTest : public JournalFixture {
protected:
  DurabilityTest() {
    settings_.sync = JournalSync::Strict;
    settings_.rotate = 2 * kKiB;
  }

  // Those of the workload's records that are in the journal. Closings after a crash are not its.
  Labels survivors() const {
    Labels labels;
    for (const ParsedRecord& record : records()) {
      const std::string_view id = record["rid"] ? record["rid"].text() : record["warm_id"].text();
      if (!id.empty() && record["reason"].text() != "crash" &&
          record["ended"].text() != "abandoned") {
        labels.insert(fmt::format("{} {}", record.kind(), id));
      }
    }
    return labels;
  }

  void restore(const FaultyDisk::Image& image) {
    fs::remove_all(dir_);
    fs::create_directory(dir_);
    for (const auto& [name, text] : image) {
      std::ofstream(dir_ / name) << text;
    }
  }

  Verification restart() {
    const FaultyDisk disk(dir_); // It spares the time of real syncs.
    open().reset();
    return expectIntact();
  }

  void expectPromisesKept(const Aftermath& aftermath) {
    restore(aftermath.image);
    const Verification found = restart();
    for (const RunSummary& run : found.runs) {
      EXPECT_LE(run.unended, run.dropped) << describe(found);
    }
    EXPECT_THAT(survivors(), testing::IsSupersetOf(aftermath.acknowledged));
  }

  // Returns the number of operations.
  size_t runWithFault(Fault fault, size_t at, size_t length) {
    fs::remove_all(dir_);
    warnings_.clear();
    Workload workload;
    std::vector<Aftermath> aftermaths;
    size_t operations = 0;
    {
      FaultyDisk disk(dir_);
      disk.inject(fault, at, length);
      if (auto writer = Writer::open(options())) {
        workload.run(**writer);
        const Labels acknowledged = workload.acknowledged();
        aftermaths.push_back({disk.afterPowerCut(Survives::SecondHalf), acknowledged});
      }
      aftermaths.push_back({disk.afterPowerCut(Survives::None), workload.acknowledged()});
      operations = disk.operations();
    }
    // With the power on, each record is there or counted, unless not even the count could be kept.
    const Verification found = restart();
    if (!warnings_.empty() && warnings_.back().find("never be written") != std::string::npos) {
      EXPECT_THAT(warnings_.back(), HasSubstr(fmt::format("dropped {}", workload.appended())));
    } else if (fault != Fault::IoErrors || length != kForever) {
      // A `durability_changed` that was never written counts as a drop too.
      const int64_t beyond = std::ssize(survivors()) + found.recordsDropped() - workload.appended();
      EXPECT_GE(beyond, 0);
      EXPECT_LE(beyond, settings_.sync == JournalSync::Durable ? 1 : 0);
    }
    for (const Aftermath& aftermath : aftermaths) {
      expectPromisesKept(aftermath);
    }
    return operations;
  }

  void injectEverywhere(Fault fault, size_t length) {
    // A fault adds retries, so the workload's own length is that of a run without one.
    const size_t operations = runWithFault(fault, 0, 0);
    for (size_t at = 0; at < operations && !HasFailure(); ++at) {
      SCOPED_TRACE(fmt::format("{} operations from operation {}", length, at));
      runWithFault(fault, at, length);
    }
  }
};

class PowerCutTest : public DurabilityTest, public testing::WithParamInterface<JournalSync> {};

INSTANTIATE_TEST_SUITE_P(, PowerCutTest,
                         testing::Values(config::Journal().sync, JournalSync::Strict),
                         [](const auto& each) { return std::string(name(each.param)); });

TEST_P(PowerCutTest, AtAnyWriteOrSyncKeepsWhatWasAcknowledged) {
  settings_.sync = GetParam();
  settings_.compress = true;
  Workload workload;
  std::vector<Aftermath> aftermaths;
  {
    FaultyDisk disk(dir_);
    disk.beforeEachOperation([&] {
      for (const Survives survives : kSurvivals) {
        aftermaths.push_back({disk.afterPowerCut(survives), workload.acknowledged()});
      }
    });
    const auto writer = open();
    const FolderWatch watch(dir_);
    workload.run(*writer);
    watch.waitUntil([this] { return fs::exists(filterPath(*(files().end() - 2))); });
  }
  ASSERT_EQ(workload.acknowledged().size(), 12);
  for (size_t i = 0; i < aftermaths.size() && !HasFailure(); ++i) {
    SCOPED_TRACE(fmt::format("operation {}, survival {}", i / 4, i % 4));
    expectPromisesKept(aftermaths[i]);
  }
}

TEST_F(DurabilityTest, APowerCutDuringRecoveryIsRecoveredFrom) {
  auto writer = open();
  for (const char* rid : {"r1", "r2", "r3"}) {
    std::ignore = writer->append(CallBegan{{rid, rid}});
  }
  writer->flush();
  const std::string cut_off = contents(files().at(0)) + R"({"v":1,"se)";
  writer.reset();
  fs::remove_all(dir_);
  fs::create_directory(dir_);
  std::vector<Aftermath> aftermaths;
  {
    FaultyDisk disk(dir_);
    ASSERT_TRUE(writeAtomically(dir_ / fileName(0),
                                [&](const File& file) { return file.writeAllAt(0, cut_off); }));
    disk.beforeEachOperation([&] {
      for (const Survives survives : kSurvivals) {
        aftermaths.push_back({disk.afterPowerCut(survives), {"call_began r3"}});
      }
    });
    open().reset();
  }
  for (const Aftermath& aftermath : aftermaths) {
    expectPromisesKept(aftermath);
    EXPECT_EQ(expectIntact().runs.at(0).closed_as_crash, 3);
  }
}

TEST_F(DurabilityTest, ShortWritesAnywhereLoseNothing) {
  injectEverywhere(Fault::ShortWrites, 3);
  runWithFault(Fault::ShortWrites, 0, kForever);
  EXPECT_EQ(std::ssize(survivors()), 20);
}

TEST_F(DurabilityTest, ADiskThatFillsAtAnyWrite) {
  injectEverywhere(Fault::Full, 8);
  injectEverywhere(Fault::Full, kForever);
}

TEST_F(DurabilityTest, AnyWriteOrSyncMayFail) {
  injectEverywhere(Fault::IoErrors, 1);
  injectEverywhere(Fault::IoErrors, 4);
  injectEverywhere(Fault::IoErrors, kForever);
}

TEST_F(DurabilityTest, SyncsMayLoseWhatTheyWereGiven) {
  injectEverywhere(Fault::SyncErrors, 6);
}

TEST_F(DurabilityTest, IntervalMeetsTheSameFaults) {
  settings_.sync = JournalSync::Interval;
  injectEverywhere(Fault::Full, 8);
  injectEverywhere(Fault::Full, kForever);
  injectEverywhere(Fault::IoErrors, 2);
}

TEST_F(DurabilityTest, DurableMeetsTheSameFaults) {
  settings_.sync = JournalSync::Durable;
  injectEverywhere(Fault::Full, 8);
  injectEverywhere(Fault::Full, kForever);
  injectEverywhere(Fault::IoErrors, 2);
}

TEST_F(DurabilityTest, IntervalSyncsUnaskedAndAgainAfterAFailure) {
  settings_.sync = JournalSync::Interval;
  FaultyDisk disk(dir_);
  std::promise<bool> synced;
  const auto writer = open();
  disk.inject(Fault::SyncErrors, 0, 2);
  std::ignore = writer->append(kCall, [&synced](bool answer) { synced.set_value(answer); });
  EXPECT_TRUE(synced.get_future().get());
  EXPECT_THAT(disk.afterPowerCut(Survives::None).at(fileName(0)), HasSubstr("call_began"));
}

TEST_F(DurabilityTest, StrictIsUnavailableUntilTheDiskIsBack) {
  for (const Fault fault : {Fault::Full, Fault::SyncErrors}) {
    FaultyDisk disk(dir_);
    std::promise<bool> synced;
    const auto writer = open();
    const Reservation room = writer->append(kCall);
    writer->flush();
    EXPECT_TRUE(writer->isAvailable());
    disk.inject(fault, 0, kForever);
    writer->append(CallEnded{kCall}, room, [&synced](bool answer) { synced.set_value(answer); });
    writer->flush();
    EXPECT_FALSE(writer->isAvailable());
    disk.heal();
    EXPECT_TRUE(synced.get_future().get());
    writer->flush();
    EXPECT_TRUE(writer->isAvailable());
  }
}

TEST_F(DurabilityTest, RecordsThatComeDuringASyncShareTheNext) {
  settings_.rotate = kMiB;
  FaultyDisk disk(dir_);
  const auto writer = open();
  std::promise<void> writing;
  std::promise<void> all_queued;
  const size_t before = disk.operations();
  disk.beforeEachOperation([&] {
    if (disk.operations() == before + 1) {
      writing.set_value();
      all_queued.get_future().wait();
    }
  });
  std::atomic<int> synced = 0;
  const OnSynced count = [&synced](bool answer) { synced += answer ? 1 : 0; };
  std::ignore = writer->append(kCall, count);
  writing.get_future().wait();
  for (int i = 0; i < 100; ++i) {
    std::ignore = writer->append(kCall, count);
  }
  all_queued.set_value();
  writer->flush();
  EXPECT_EQ(synced, 101);
  EXPECT_EQ(disk.operations() - before, 4);
}

using CrashTest = JournalFixture;

TEST_F(CrashTest, WhatWasOpenIsClosedOnceWithWhatIsKnownOfIt) {
  auto writer = open();
  const Reservation room = writer->append(kCall);
  std::ignore = writer->append(PrewarmBegan{.warm_id = "in-flight"});
  std::ignore = writer->append(PrewarmBegan{.warm_id = "told"});
  writer->append(PrefixHeld{.ids = kCall.ids, .warm_id = "told", .sent = Cost{}}, room);
  const PrewarmBegan untold{.warm_id = "untold", .endpoint = "gpu", .warmer_rid = "r1"};
  writer->append(PrewarmEnded{"untold"}, writer->append(untold));
  crash(std::move(writer));
  EXPECT_EQ(expectIntact().runs.at(0).unended, 4);
  const size_t before = records().size();
  writeRun();
  writeRun();

  const auto all = records();
  ASSERT_EQ(all.size(), before + 4 + 6);
  const auto closing = [&](size_t index) { return std::string(all[before + 1 + index].line()); };
  EXPECT_THAT(closing(0),
              HasSubstr(R"("in-flight","ended":"abandoned","sent":{"unknown":"crash"}})"));
  EXPECT_THAT(closing(1), HasSubstr(R"("told","ended":"abandoned"})"));
  EXPECT_THAT(closing(2), HasSubstr(R"("untold","warmer_rid":"r1","sent":{"unknown":"crash"}})"));
  EXPECT_THAT(closing(3), HasSubstr(R"("key":"key","trace_id":"trace","terminal":"aborted",)"
                                    R"("reason":"crash"})"));
  const RunSummary run = expectIntact().runs.at(0);
  EXPECT_EQ(run.closed_as_crash, 3);
  EXPECT_EQ(run.unended, 0);
}

TEST_F(CrashTest, AStrayZeroIsDamageAndNoTear) {
  auto writer = open();
  writeCall(*writer, "a");
  writeCall(*writer, "b");
  crash(std::move(writer));
  std::string text = contents(files()[0]);
  text[text.find('\n') + 3] = '\0';
  std::ofstream(files()[0]) << text;
  writeRun();
  EXPECT_EQ(contents(files()[0]), text);
  EXPECT_THAT(describe(must(verify(dir_))),
              testing::StartsWith("altered: 00000000000000000000.jsonl:2"));
}

TEST_F(CrashTest, ReadsBackOnlyToTheOldestOpenCall) {
  settings_.rotate = 2 * kKiB;
  auto writer = open();
  for (int i = 0; i < 20; ++i) {
    if (i == 10) {
      std::ignore = writer->append(kCall);
    }
    writeCall(*writer, std::to_string(i));
  }
  crash(std::move(writer));
  // Reading any file before that call's would now fail.
  const Paths all = files();
  const auto holder = std::ranges::find_if(
      all, [](const fs::path& file) { return contents(file).find("\"r1\"") != std::string::npos; });
  ASSERT_GT(holder - all.begin(), 2);
  ASSERT_GT(all.end() - holder, 2);
  for (const fs::path& file : std::span(all.begin(), holder)) {
    fs::remove(file);
    fs::create_directory(file);
  }
  writeRun();
  EXPECT_THAT(contents(files().back()), HasSubstr(R"("rid":"r1")"));
}

} // namespace
} // namespace warmgate::journal
