#include <set>

#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

#include "journal/format/encode.h"
#include "journal/format/text.h"
#include "tests/journal/journal_fixture.h"

namespace warmgate::journal {
namespace {

using testing::HasSubstr;

// The draft from `kind` on, since the time before it varies.
template <typename Record>
std::string fields(const Record& record) {
  const std::string draft(encode(record));
  EXPECT_THAT(draft, testing::MatchesRegex("\\{\"ts_us\":[0-9]{16},[^\n]*\\}\n"));
  const size_t start = draft.find(',') + 1;
  return draft.substr(start, draft.size() - start - 2);
}

std::string lineWith(std::string_view more) {
  return R"({"v":1,"seq":7,"prev":"p","run":"r","ts_us":1,"kind":"k",)" + std::string(more) + "}";
}

std::string writtenAndRead(std::string_view text) {
  ParsedRecord record;
  EXPECT_EQ(errorOf(record.parse(lineWith(fields(ConfigLoaded{text})))), "no error");
  return std::string(record["digest"].text());
}

TEST(Codes, AreUniqueAndAllInTheManual) {
  const std::string manual = contents(DOCS_DIR "/codes.md");
  for (const CodeInfo& code : codes()) {
    EXPECT_EQ(findCode(code.name), code.code);
    EXPECT_THAT(manual, HasSubstr("`" + std::string(code.name) + "`"));
  }
  EXPECT_EQ(findCode("from_the_future"), std::nullopt);
}

TEST(Codes, OnlyPureWaitsAndRegroupedEndNoCall) {
  std::set<std::string_view> endless;
  for (const CodeInfo& code : codes()) {
    if (!code.terminal) {
      endless.insert(code.name);
    }
  }
  EXPECT_THAT(endless, testing::ElementsAre("kv_pool", "prefix_held", "regrouped", "retry_backoff",
                                            "session_paused", "upstream_rate_limit"));
}

// Released journals have these bytes. A test below may gain a field, but never lose or change one.
TEST(Format, CallEndedWithEverything) {
  const CallEnded call{.began = {{"c", "r"}, 5, "chat", "m", "k", "t"},
                       .reason = Code::UpstreamTruncated,
                       .status = 200,
                       .route = "m*",
                       .endpoint = "e",
                       .upstream_model = "um",
                       .upstream_rid = "ur",
                       .stream = true,
                       .gate = Verdict::Held,
                       .attempts = 2,
                       .total_us = 28,
                       .ttft_us = 20,
                       .tpot_us = 4,
                       .waits_us = {1, 2},
                       .phases_us = {1, 2, 3, 4, 5, 6, 7},
                       .cost = {{100, 3, 0, 90}, 12}};
  EXPECT_EQ(
      fields(call),
      R"("kind":"call_ended","client_rid":"c","rid":"r","arrival_ts_us":5,"api":"chat",)"
      R"("model":"m","key":"k","trace_id":"t","terminal":"failed",)"
      R"("reason":"upstream_truncated","status":200,"route":"m*","endpoint":"e",)"
      R"("upstream_model":"um","upstream_rid":"ur","stream":true,"gate":"held","attempts":2,)"
      R"("total_us":28,"ttft_us":20,"tpot_us":4,"waits_us":{"prefix_held":1,"engine_busy":2},)"
      R"("phases_us":{"receive":1,"scan":2,"wait":3,"failed_attempts":4,"connect":5,)"
      R"("upstream":6,"relay":7},"usage":{"input_tokens":100,"output_tokens":3,)"
      R"("cache_read_tokens":0,"cache_write_tokens":90},"billed_usd_micros":12)");
}

TEST(Format, WhatIsUnknownIsAbsent) {
  EXPECT_EQ(fields(CallEnded{.began = {{"c", "r"}, 5}}),
            R"("kind":"call_ended","client_rid":"c","rid":"r","arrival_ts_us":5,"terminal":"ok",)"
            R"("attempts":0,"total_us":0,"waits_us":{},"phases_us":{"receive":0,"scan":0,"wait":0,)"
            R"("failed_attempts":0,"connect":0,"upstream":0,"relay":0})");
}

TEST(Format, TheOtherRecordsOfACall) {
  EXPECT_EQ(fields(CallBegan{{"c", "r"}, 5, "chat", "m"}),
            R"("kind":"call_began","client_rid":"c","rid":"r","arrival_ts_us":5,"api":"chat",)"
            R"("model":"m")");
  EXPECT_EQ(fields(PrefixHeld{{"c", "r"},
                              "e",
                              2,
                              9,
                              Ending::Abandoned,
                              WarmerKind::Prewarm,
                              "w",
                              "wr",
                              "ff",
                              1024,
                              true,
                              SentUnknown::Cancelled}),
            R"("kind":"prefix_held","client_rid":"c","rid":"r","endpoint":"e","attempt":2,)"
            R"("waited_us":9,"ended":"abandoned","warmer":"prewarm","warm_id":"w",)"
            R"("warmer_rid":"wr","prefix":"ff","prefix_tokens":1024,"left":true,)"
            R"("sent":{"unknown":"cancelled"})");
  EXPECT_EQ(fields(AttemptFailed{{"c", "r"}, "e", 1, Code::UpstreamError, 500, 9}),
            R"("kind":"attempt_failed","client_rid":"c","rid":"r","endpoint":"e","attempt":1,)"
            R"("reason":"upstream_error","status":500,"took_us":9)");
}

TEST(Format, Prewarms) {
  EXPECT_EQ(fields(PrewarmBegan{"w", "e", "m*", "um", "k"}),
            R"("kind":"prewarm_began","warm_id":"w","endpoint":"e","route":"m*",)"
            R"("upstream_model":"um","key":"k","cause":"burst")");
  EXPECT_EQ(fields(PrewarmEnded{"w", Ending::Answered, 9, Cost{}}),
            R"("kind":"prewarm_ended","warm_id":"w","ended":"answered","took_us":9,"sent":{})");
  EXPECT_THAT(fields(PrewarmEnded{.sent = Cost{{.input_tokens = 7}, 3}}),
              testing::EndsWith(R"("sent":{"usage":{"input_tokens":7},"billed_usd_micros":3})"));
  EXPECT_THAT(fields(PrewarmEnded{.sent = SentRefused{Code::UpstreamRejected, 429, "slow"}}),
              testing::EndsWith(R"("sent":{"refused":{"code":"upstream_rejected","status":429,)"
                                R"("upstream_code":"slow"}})"));
}

TEST(Format, TheRecordsOfARun) {
  EXPECT_EQ(fields(RunOpened{"1.0"}), R"("kind":"run_opened","version":"1.0")");
  EXPECT_EQ(fields(ConfigLoaded{"d"}), R"("kind":"config_loaded","digest":"d")");
  EXPECT_EQ(fields(EndpointChanged{"e", EndpointState::Loading, "vllm"}),
            R"("kind":"endpoint_changed","endpoint":"e","state":"loading","engine":"vllm")");
  EXPECT_EQ(fields(RecordsDropped{3}), R"("kind":"records_dropped","count":3)");
  EXPECT_EQ(fields(RunClosed{4, 3}), R"("kind":"run_closed","rows_written":4,"rows_dropped":3)");
}

TEST(Format, WhatTheWriterSaysOfFilesAndCrashes) {
  EXPECT_EQ(fields(RunOpened{"1.0", "strict", {2, 7}, 9}),
            R"("kind":"run_opened","version":"1.0","sync":"strict","open":2,"open_since_seq":7,)"
            R"("torn_bytes":9)");
  EXPECT_EQ(fields(FileOpened{4, 3}), R"("kind":"file_opened","rows_written":4,"rows_dropped":3)");
  EXPECT_EQ(fields(FileRemoved{"f", 0, 5, "h"}),
            R"("kind":"file_removed","file":"f","first_seq":0,"next_seq":5,"last_hash":"h")");
  EXPECT_EQ(fields(RecordsDropped{3, "r"}), R"("kind":"records_dropped","count":3,"of_run":"r")");
  EXPECT_EQ(fields(CallCrashed{{{"c", "r"}, 5}}),
            R"("kind":"call_ended","client_rid":"c","rid":"r","arrival_ts_us":5,)"
            R"("terminal":"aborted","reason":"crash")");
  EXPECT_EQ(
      fields(EndingWithheld{{"c", "r"}}),
      R"("kind":"ending_withheld","client_rid":"c","rid":"r","reason":"journal_unavailable")");
}

TEST(WallTime, ReadsMomentsAsPeopleWriteThem) {
  const auto read = [](std::string_view text) {
    return parseMoment(text, 1'772'366'400'000'000).map(isoTime).value_or("refused");
  };
  EXPECT_EQ(read("2026-03"), "2026-03-01T00:00:00.000Z");
  EXPECT_EQ(read(" 2024-02-29 "), "2024-02-29T00:00:00.000Z");
  EXPECT_EQ(read("2026-03-01 12:30"), "2026-03-01T12:30:00.000Z");
  EXPECT_EQ(read("2026-03-01T12:30:05.25Z"), "2026-03-01T12:30:05.250Z");
  EXPECT_EQ(read("2026-03-01T01:00:00+02:00"), "2026-02-28T23:00:00.000Z");
  EXPECT_EQ(read("2026-03-01T01:00-0130"), "2026-03-01T02:30:00.000Z");
  EXPECT_EQ(read("36h"), "2026-02-28T00:00:00.000Z");
  for (const char* text : {"", "2026", "2026-02-29", "2026-13", "01/02/2026", "2026-03-01T25:00",
                           "2026-03-01T12", "2026-03-01x", "30"}) {
    EXPECT_EQ(read(text), "refused") << text;
  }
}

TEST(Format, TextIsMendedAndCutAtACharacter) {
  const std::string awkward("\"\\\n\0\x1b é😀", 12);
  EXPECT_EQ(writtenAndRead(awkward), awkward);
  EXPECT_EQ(writtenAndRead("a\xFFz\xC3"), "a\uFFFDz\uFFFD");
  const std::string nearly_full(kMaxTextBytes - 1, 'x');
  EXPECT_EQ(writtenAndRead(nearly_full + "é"), nearly_full);
}

RC_GTEST_PROP(Format, AnyBytesGiveValidJsonAndSafeText, (const std::string& bytes)) {
  const std::string read = writtenAndRead(bytes);
  RC_ASSERT(isValidUtf8(read));
  RC_ASSERT((read == bytes) == isValidUtf8(bytes));
  const std::string safe = printable(bytes);
  RC_ASSERT(isValidUtf8(safe));
  RC_ASSERT(std::none_of(safe.begin(), safe.end(), [](uint8_t c) { return c < 32 || c == 127; }));
}

TEST(Text, KnowsTheEdgesOfUtf8) {
  for (const char* good : {"", "\xC2\x80", "\xE0\xA0\x80", "\xED\x9F\xBF", "\xF4\x8F\xBF\xBF"}) {
    EXPECT_TRUE(isValidUtf8(good)) << printable(good);
  }
  for (const char* bad : {"\x80", "\xC0\xAF", "\xE0\x9F\xBF", "\xED\xA0\x80", "\xF0\x8F\xBF\xBF",
                          "\xF4\x90\x80\x80", "\xF5\x80\x80\x80", "\xE2\x82", "\xC3("}) {
    EXPECT_FALSE(isValidUtf8(bad)) << printable(bad);
  }
}

TEST(Text, EscapesWhatATerminalWouldObey) {
  EXPECT_EQ(printable("é \x1b[2J\r\n\x7f\xC2\x9B\x9B\xE2\x80\x8F\\"),
            R"(é \x1b[2J\x0d\x0a\x7f\u009b\x9b\u200f\\)");
  EXPECT_EQ(printableJson("[\"é\\n\x7f\xC2\x9B\"]\r"), R"(["é\n\u007f\u009b"] )");
}

TEST(ParsedRecord, FindsFieldsPastOnesItDoesNotKnow) {
  ParsedRecord record;
  ASSERT_TRUE(record.parse(lineWith(
      R"("new":[{"n":1},null],"usage":{"deep":{"n":2},"n":-3},"real":1.5,"yes":true,"no":false,)"
      R"("huge":9999999999999999999,"twice":1,"twice":2,"tiny":0.)" +
      std::string(250, '0') + "1e-2147483640")));
  EXPECT_EQ(record.seq(), 7);
  EXPECT_EQ(record["usage"]["n"].integer(), -3);
  EXPECT_EQ(record["twice"].integer(), 2);
  EXPECT_TRUE(record["yes"].isTrue());
  EXPECT_FALSE(record["no"].isTrue());
  EXPECT_FALSE(record["n"]);
  EXPECT_FALSE(record["absent"]["n"]);
  for (const char* name : {"real", "huge", "tiny", "kind", "absent"}) {
    EXPECT_EQ(record[name].integer(), std::nullopt) << name;
  }
}

TEST(ParsedRecord, NamesWhatIsWrongWithALine) {
  const std::vector<std::pair<std::string, std::string>> cases{
      {"", "is blank"},
      {"{", "not JSON"},
      {lineWith(R"("n":1e999)"), "a number"},
      {"[1]", "no integer `v`"},
      {lineWith(R"("seq":"7")"), "no integer `seq`"},
      {lineWith(R"("seq":9223372036854775807)"), "out of range"},
      {lineWith(R"("kind":3)"), "no string `kind`"},
      {lineWith(R"("v":2)"), "format version 2"},
      {lineWith("\"a\":\"\xFF\""), "not UTF-8"},
      {lineWith(R"("a":1)") + '\0' + "hidden", "NUL at byte"},
      {std::string(100'000, '[') + std::string(100'000, ']'), "nests deeper"},
      {std::string(kMaxLineBytes + 1, ' '), "longer than"},
  };
  for (const auto& [line, cause] : cases) {
    EXPECT_THAT(errorOf(ParsedRecord().parse(line)), HasSubstr(cause));
  }
}

} // namespace
} // namespace warmgate::journal
