#include "journal/lookup.h"
#include "journal/story.h"
#include "journal/text.h"
#include "tests/journal/journal_fixture.h"

namespace warmgate::journal {
namespace {

namespace fs = std::filesystem;
using testing::HasSubstr;
using testing::Not;

class VerifyTest : public JournalFixture {
protected:
  VerifyTest() {
    writeRun();
    writeRun();
  }

  void replaceInFirstFile(std::string_view from, std::string_view to) {
    std::string text = contents(files()[0]);
    std::ofstream(files()[0]) << text.replace(text.find(from), from.size(), to);
  }

  std::string report() const { return describe(must(verify(dir_))); }
};

TEST_F(VerifyTest, PrintsRecordsRunsAndHead) {
  const Verification found = expectIntact();
  EXPECT_EQ(describe(found), "intact: 6 records in 2 runs\nhead: " + found.head + "\n");
  EXPECT_EQ(toJson(found), R"({"intact":true,"records":6,"runs":2,"head":")" + found.head +
                               R"(","records_dropped":0,"runs_cut_off":0,"last_run_open":false})"
                               "\n");
}

TEST_F(VerifyTest, LocatesAChangedLine) {
  replaceInFirstFile(R"("digest":"abc")", R"("digest":"abd")");
  EXPECT_THAT(report(), HasSubstr("altered: 00000000000000000000.jsonl:3: prev is not the hash of "
                                  "00000000000000000000.jsonl:2"));
  EXPECT_THAT(toJson(must(verify(dir_))),
              HasSubstr(R"("intact":false,"fault":{"file":"00000000000000000000.jsonl","line":3)"));
}

TEST_F(VerifyTest, CatchesAChangeToAnyByteBeforeTheLastLine) {
  const fs::path path = files()[0];
  const std::string original = contents(path);
  for (size_t i = 0; i < original.size(); ++i) {
    std::string changed = original;
    changed[i] ^= 1;
    std::fstream(path) << changed;
    ASSERT_TRUE(must(verify(dir_)).fault) << "byte " << i;
  }
}

TEST_F(VerifyTest, LocatesRepeatedAndRemovedLines) {
  const std::string line = std::string(records()[1].line()) + '\n';
  replaceInFirstFile(line, line + line);
  EXPECT_THAT(report(), HasSubstr("0.jsonl:3: seq is 1 where 2 was due"));
  replaceInFirstFile(line + line, "");
  EXPECT_THAT(report(), HasSubstr("0.jsonl:2: seq is 2 where 1 was due"));
  fs::remove(files()[0]);
  EXPECT_THAT(report(), HasSubstr("3.jsonl:1: seq is 3 where 0 was due"));
}

TEST_F(VerifyTest, RefusesAnOverlongLine) {
  replaceInFirstFile("abc", std::string(3 * kMaxLineBytes, 'x'));
  EXPECT_THAT(report(), HasSubstr("0.jsonl:2: the line is longer than"));
}

TEST_F(VerifyTest, ATornLineIsAFaultOnlyIfMoreFollows) {
  fs::resize_file(files()[1], fs::file_size(files()[1]) - 5);
  EXPECT_EQ(expectIntact().records, 5);
  EXPECT_THAT(report(), HasSubstr("3.jsonl:3, is torn"));
  EXPECT_THAT(report(), HasSubstr("The last run is still open"));
  fs::resize_file(files()[0], fs::file_size(files()[0]) - 5);
  EXPECT_THAT(report(), HasSubstr("altered: 00000000000000000000.jsonl:3: the line is cut short"));
}

TEST_F(VerifyTest, AcceptsAKindFromALaterRelease) {
  const std::string head = expectIntact().head;
  std::ofstream(files()[1], std::ios::app)
      << R"({"kind":"new","more":[1.5,{}],"v":1,"seq":6,"run":"r","ts_us":1,"prev":")" << head
      << "\"}\n";
  writeRun();
  EXPECT_EQ(expectIntact().records, 10);
}

TEST_F(VerifyTest, NoJournalIsAnError) {
  EXPECT_THAT(errorOf(verify(dir_ / "absent")), HasSubstr("No such file or directory"));
  EXPECT_THAT(errorOf(verify(dir_.parent_path())), HasSubstr("holds no journal"));
}

class StoryTest : public JournalFixture {
protected:
  static constexpr CallIds kAnn{"ann", "r1"};
  static constexpr CallIds kBob{"bob", "r2"};

  static CallBegan call(CallIds ids) { return {ids, 1'767'225'600'250'000, "chat", "llama"}; }

  // Behind the pre-warm that Ann's call sent.
  static PrefixHeld held(CallIds ids, std::optional<Sent> sent = {}) {
    return {.ids = ids,
            .endpoint = "gpu",
            .waited_us = 800'000,
            .warm_id = "w1",
            .warmer_rid = "r1",
            .prefix_tokens = 1250,
            .sent = std::move(sent)};
  }

  void begin(CallIds ids) { room_ = writer_->append(call(ids)); }
  void end(const CallEnded& record) { writer_->append(record, std::exchange(room_, {})); }

  void prewarm(std::optional<Sent> sent = {}) {
    writer_->append(PrewarmEnded{"w1", Ending::Answered, 790'000, std::move(sent)},
                    writer_->append(PrewarmBegan{"w1", "gpu"}));
  }

  Findings find(std::string_view id) {
    writer_->flush();
    return must(findCalls(dir_, id));
  }

  // The story with its wrapped lines joined again.
  std::string story(std::string_view id) {
    std::string text = tellStories(find(id));
    for (size_t at = 0; (at = text.find("\n      ")) != std::string::npos;) {
      text.replace(at, 7, " ");
    }
    return text;
  }

  std::unique_ptr<Writer> writer_ = open();
  Writer::Reservation room_;
};

TEST_F(StoryTest, TellsOfARegroupAPrewarmAndACopy) {
  begin(kBob);
  writer_->append(AttemptFailed{kBob, "gpu", 1, Code::Regrouped, {}, 12'000});
  prewarm();
  writer_->append(held(kBob));
  writer_->append(held(kAnn, Cost{{1250, 1, 0}, 4100}));
  writer_->append(PrefixHeld{kBob, "gpu", 2, 15'000, Ending::Answered, WarmerKind::Copy, "w2"});
  end({.began = call(kBob),
       .status = 200,
       .endpoint = "gpu",
       .gate = Verdict::Held,
       .total_us = 990'000,
       .ttft_us = 900'000,
       .waits_us = {815'000, 30'000},
       .cost = {{1300, 16, 1250}}});
  EXPECT_EQ(tellStories(find("bob")), R"(Call bob (rid r2)
  Arrived 2026-01-01 00:00:00.250 UTC, chat, model llama.
  Attempt 1 at gpu was withdrawn after 12 ms, to share its prefix with other calls.
  Held 800 ms at gpu, with 1 other call, behind a pre-warm of its 1250-token prefix; it answered.
  Pre-warm w1 was sent by call ann and took 790 ms; it cost 1250 input tokens (0 from cache), 1
      output token, $0.004100 billed.
  Held 15 ms at gpu behind a slot copy of its prefix; it finished.
  Waited 30 ms because the endpoint had no free permit (engine_busy).
  Ended ok (200) at gpu after 990 ms; the first token came after 900 ms.
  Used 1300 input tokens (1250 from cache), 16 output tokens.
)");
  EXPECT_EQ(story("r2"), story("bob"));
  EXPECT_THAT(story("ann"), HasSubstr("was sent by this call"));
}

TEST_F(StoryTest, ACostThatIsNotThereIsUnknown) {
  writer_->append(held(kBob));
  EXPECT_THAT(story("bob"),
              HasSubstr("due from the call with rid r1, has no record of being sent"));
  prewarm();
  EXPECT_THAT(story("bob"), HasSubstr("its cost is unknown."));
  prewarm(Cost{});
  EXPECT_THAT(story("bob"), HasSubstr("its cost is unknown (not reported)."));
  prewarm(SentUnknown::Cancelled);
  EXPECT_THAT(story("bob"), HasSubstr("its cost is unknown (cancelled)."));
  prewarm(SentRefused{Code::UpstreamRejected, 429, "slow_down"});
  EXPECT_THAT(story("bob"), HasSubstr("it failed with status 429 (slow_down): the endpoint"));
}

TEST_F(StoryTest, NamesTheLeadAndHowEachWaitEnded) {
  begin(kAnn);
  PrefixHeld wait = held(kBob);
  wait.warmer = WarmerKind::Lead;
  for (const Ending ending : {Ending::Refused, Ending::TimedOut, Ending::Abandoned}) {
    wait.ended = ending;
    writer_->append(wait);
  }
  wait.left = true;
  writer_->append(wait);
  const std::string text = story("bob");
  for (const char* words : {"behind call ann, already on its way", "it was refused or failed",
                            "the wait timed out", "it was given up", "client left first"}) {
    EXPECT_THAT(text, HasSubstr(words));
  }
  EXPECT_THAT(text, Not(HasSubstr("Pre-warm")));
}

TEST_F(StoryTest, TellsOfFailures) {
  begin(kAnn);
  writer_->append(AttemptFailed{kAnn, "gpu", 1, Code::UpstreamError, 500, 3000});
  EXPECT_THAT(story("ann"), HasSubstr("No ending is recorded"));
  end({.began = call(kAnn), .reason = Code::ClientLeft, .gate = Verdict::Lone, .attempts = 2});
  const std::string text = story("ann");
  for (const char* words : {"Attempt 1 at gpu failed with status 500 after 3 ms",
                            "Not held: no other call shared its prefix (lone)", "Ended cancelled",
                            "the client went away (client_left)", "reported no usage"}) {
    EXPECT_THAT(text, HasSubstr(words));
  }
}

TEST_F(StoryTest, ListsEveryCallThatUsedAnIdUpToABound) {
  for (const char* rid : {"r1", "r2", "r3"}) {
    begin({"same", rid});
  }
  EXPECT_THAT(story("same"), testing::ContainsRegex("^3 calls used this id.*r1.*r2.*r3"));
  EXPECT_EQ(find("r2").calls.size(), 1);
  EXPECT_THAT(find("sam").calls, testing::IsEmpty());
  EXPECT_THAT(find("").calls, testing::IsEmpty());
  EXPECT_THAT(tellStories(must(findCalls(dir_, "same", 2))), HasSubstr("More than 2 calls"));
}

TEST_F(StoryTest, AClientsTextStaysTextAndFitsTheScreen) {
  std::string id = "\x1b[2J\xC2\x9B{}\nEnded ok";
  for (int i = 0; i < 200; ++i) {
    id += "é";
  }
  begin({id, "r1"});
  const Findings findings = find(id);
  EXPECT_THAT(tellStories(findings), HasSubstr(R"(\x1b[2J\u009b{}\x0aEnded)"));
  EXPECT_THAT(toJson(findings), HasSubstr(R"(\u001B[2J\u009b{}\nEnded)"));
  std::istringstream lines(tellStories(findings));
  for (std::string line; std::getline(lines, line);) {
    EXPECT_LT(line.size(), 100);
    EXPECT_TRUE(isValidUtf8(line));
  }
}

TEST_F(StoryTest, JsonHoldsTheCallsRecordsAndItsPrewarms) {
  prewarm();
  writer_->append(held(kAnn, Cost{}));
  writer_->append(held(kBob));
  const std::string json = toJson(find("bob"));
  const auto all = records();
  const auto line = [&all](size_t seq) { return std::string(all.at(seq).line()); };
  EXPECT_EQ(json, R"({"calls":[{"records":[)" + line(4) + R"(]}],"prewarm_records":[)" + line(1) +
                      "," + line(2) + "," + line(3) + "]}\n");
}

TEST_F(StoryTest, ReadsPastADamagedLine) {
  std::ofstream(files()[0], std::ios::app) << "nonsense\n";
  begin(kAnn);
  const Findings findings = find("ann");
  EXPECT_EQ(findings.calls.size(), 1);
  EXPECT_EQ(findings.unreadable_lines, 1);
}

} // namespace
} // namespace warmgate::journal
