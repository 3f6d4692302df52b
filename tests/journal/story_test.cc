#include <fmt/core.h>

#include "journal/audit/show/lookup.h"
#include "journal/audit/show/story.h"
#include "journal/audit/wording.h"
#include "journal/format/text.h"
#include "tests/journal/journal_fixture.h"

namespace warmgate::journal {
namespace {

using testing::HasSubstr;
using testing::Not;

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

  void add(const auto& record) { writer_->append(record, room_); }

  void prewarm(std::optional<Sent> sent = {}) {
    writer_->append(PrewarmEnded{"w1", Ending::Answered, 790'000, std::move(sent)},
                    writer_->append(PrewarmBegan{"w1", "gpu"}));
  }

  Findings find(std::string_view id) {
    writer_->flush();
    return must(findCalls({dir_}, id));
  }

  // The story with its wrapped lines joined again.
  std::string story(std::string_view id) {
    std::string text = tellStories(find(id));
    const std::string line_break = '\n' + std::string(18, ' ');
    for (size_t at = 0; (at = text.find(line_break)) != std::string::npos;) {
      text.replace(at, line_break.size(), " ");
    }
    return text;
  }

  std::unique_ptr<Writer> writer_ = open();
  Reservation room_;
};

TEST_F(StoryTest, TellsOfARegroupAPrewarmAndACopy) {
  begin(kBob);
  add(AttemptFailed{kBob, "gpu", 1, Code::Regrouped, {}, 12'000});
  prewarm();
  add(held(kBob));
  add(held(kAnn, Cost{{1250, 1, 0}, 4100}));
  add(PrefixHeld{kBob, "gpu", 2, 15'000, Ending::Answered, WarmerKind::Copy, "w2"});
  end({.began = call(kBob),
       .status = 200,
       .endpoint = "gpu",
       .gate = Verdict::Held,
       .total_us = 990'000,
       .ttft_us = 900'000,
       .waits_us = {815'000, 30'000},
       .phases_us = {.wait = 845'000, .upstream = 145'000},
       .cost = {{1300, 16, 1250}}});
  const Findings findings = find("bob");
  const auto time_of = [&findings](size_t index) {
    return timeOfDay(findings.calls.at(0).records.at(index).timestamp());
  };
  EXPECT_EQ(story("bob"), fmt::format(R"(Call bob (rid r2)
  00:00:00.250  Arrived on 2026-01-01 (UTC), chat, model llama.
  {}  Attempt 1 at gpu was withdrawn after 12 ms, to share its prefix with other calls.
  {}  Held 800 ms at gpu, with 1 other call, behind a pre-warm of its 1250-token prefix; it answered.
                Pre-warm w1 was sent by call ann and took 790 ms; it cost 1250 input tokens (0 from cache), 1 output token, $0.004100 billed.
  {}  Held 15 ms at gpu behind a slot copy of its prefix; it finished.
                Waited 30 ms because the endpoint had no free permit (engine_busy).
  {}  Ended ok (200) at gpu after 990 ms; the first token came after 900 ms.
                Used 1300 input tokens (1250 from cache), 16 output tokens.
                Its time went to wait 845 ms, upstream 145 ms.
)",
                                      time_of(1), time_of(2), time_of(3), time_of(4)));
  EXPECT_EQ(story("r2"), story("bob"));
  EXPECT_THAT(story("ann"), HasSubstr("was sent by this call"));
}

TEST_F(StoryTest, ACostThatIsNotThereIsUnknown) {
  add(held(kBob));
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
    add(wait);
  }
  wait.left = true;
  add(wait);
  const std::string text = story("bob");
  for (const char* words : {"behind call ann, already on its way", "it was refused or failed",
                            "the wait timed out", "it was given up", "client left first"}) {
    EXPECT_THAT(text, HasSubstr(words));
  }
  EXPECT_THAT(text, Not(HasSubstr("Pre-warm")));
}

TEST_F(StoryTest, TellsOfFailures) {
  begin(kAnn);
  add(AttemptFailed{kAnn, "gpu", 1, Code::UpstreamError, 500, 3000});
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
  EXPECT_THAT(tellStories(must(findCalls({dir_}, "same", {.max_calls = 2}))),
              HasSubstr("More than 2 calls"));
}

TEST_F(StoryTest, FindsAWholeCallByAnyOfItsIds) {
  CallBegan traced = call(kBob);
  traced.trace_id = "trace";
  room_ = writer_->append(traced);
  prewarm(Cost{{1250, 1}});
  add(held(kBob));
  end({.began = traced, .upstream_rid = "theirs"});
  EXPECT_THAT(story("bob"), HasSubstr("The endpoint knows it as theirs."));
  EXPECT_EQ(story("theirs"), story("bob"));
  EXPECT_EQ(story("trace"), story("bob"));
  EXPECT_THAT(story("w1"), testing::StartsWith("Pre-warm w1, which 1 call waited for\n"));
  EXPECT_THAT(story("w1"), HasSubstr("Ended answered after 790 ms; it cost 1250 input tokens"));
  EXPECT_THAT(story("w1"), testing::EndsWith(story("bob")));
}

TEST_F(StoryTest, FindsEveryWaiterOfALargeBurst) {
  for (int i = 0; i < 120; ++i) {
    const std::string rid = "run-" + std::to_string(i * 7);
    begin({rid, rid});
    add(held({rid, rid}));
  }
  const Findings findings = find("w1");
  ASSERT_EQ(findings.calls.size(), 120);
  for (const FoundCall& found : findings.calls) {
    EXPECT_EQ(found.records.size(), 2);
  }
}

TEST_F(StoryTest, SaysThatAnEndingNeverReachedTheClient) {
  begin(kAnn);
  end({.began = call(kAnn), .status = 200});
  writer_->append(EndingWithheld{kAnn});
  EXPECT_THAT(story("ann"), HasSubstr("The client got an error in place of that ending"));
}

TEST_F(StoryTest, AClientsTextStaysTextAndFitsTheScreen) {
  std::string id = "\x1b[2J\xC2\x9B{}\nEnded ok";
  for (int i = 0; i < 200; ++i) {
    id += "é";
  }
  begin({id, "r1"});
  const Findings findings = find(id);
  EXPECT_THAT(tellStories(findings), HasSubstr(R"(\x1b[2J\u009b{}\x0aEnded)"));
  EXPECT_THAT(toJson(findings), HasSubstr(R"(\u001b[2J\u009b{}\nEnded)"));
  std::istringstream lines(tellStories(findings));
  for (std::string line; std::getline(lines, line);) {
    EXPECT_LT(line.size(), 100);
    EXPECT_TRUE(isValidUtf8(line));
  }
}

TEST_F(StoryTest, JsonHoldsTheCallsRecordsAndItsPrewarms) {
  prewarm();
  add(held(kAnn, Cost{}));
  add(held(kBob));
  const std::string json = toJson(find("bob"));
  const auto all = records();
  const auto line = [&all](size_t seq) { return std::string(all.at(seq).line()); };
  EXPECT_EQ(json, R"({"calls":[{"records":[)" + line(4) + R"(]}],"prewarm_records":[)" + line(1) +
                      "," + line(2) + "," + line(3) + "]}\n");
}

TEST_F(StoryTest, ReadsPastADamagedLine) {
  begin(kAnn);
  writer_->close();
  const std::string text = contents(files()[0]);
  std::ofstream(files()[0]) << "\"ann\" is in this nonsense\n" << text;
  const Findings findings = find("ann");
  EXPECT_EQ(findings.calls.size(), 1);
  EXPECT_EQ(findings.unreadable_lines, 1);
}

} // namespace
} // namespace warmgate::journal
