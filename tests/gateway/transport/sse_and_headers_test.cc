#include <random>
#include <string>
#include <vector>

#include <gtest/gtest.h>

#include "gateway/http/headers.h"
#include "gateway/http/retry_after.h"
#include "gateway/http/sse_reader.h"

namespace warmgate::http {
namespace {

using Texts = std::vector<std::string>;

// The data of each event that has any. Checks after every piece that no byte is lost or changed.
Texts readEvents(std::string_view input, size_t first, size_t rest) {
  SseReader reader;
  Texts data;
  size_t fed = 0;
  size_t passed = 0;
  for (size_t size = first; fed < input.size(); size = rest) {
    const std::string_view part = input.substr(fed, size);
    const std::vector<char> piece(part.begin(), part.end());
    fed += part.size();
    reader.feed({piece.data(), piece.size()});
    for (SseReader::Event event; reader.next(event); passed += event.raw.size()) {
      EXPECT_TRUE(event.raw == input.substr(passed, event.raw.size())) << "at " << passed;
      if (!event.data.empty()) {
        data.emplace_back(event.data);
      }
    }
    EXPECT_TRUE(reader.unfinished() == input.substr(passed, fed - passed)) << "at " << passed;
    EXPECT_LE(reader.unfinished().size(), SseReader::kMaxEventBytes);
  }
  return data;
}

void expectAtEverySplit(const std::string& input, const Texts& expected) {
  SCOPED_TRACE(testing::PrintToString(input));
  ASSERT_EQ(readEvents(input, 1, 1), expected) << "a byte at a time";
  for (size_t split = 1; split <= input.size(); ++split) {
    ASSERT_EQ(readEvents(input, split, input.size()), expected) << "split at " << split;
  }
}

void expectWithEveryLineEnd(const Texts& lines, const Texts& expected) {
  for (const char* line_end : {"\n", "\r\n", "\r"}) {
    std::string input;
    for (const std::string& line : lines) {
      input += line + line_end;
    }
    expectAtEverySplit(input, expected);
  }
}

TEST(SseReader, SplitsEventsAtBlankLines) {
  expectWithEveryLineEnd({"data: a", "", "event: e", "data:b", "id: 1", "", "", "data:  c", ""},
                         {"a", "b", " c"});
}

TEST(SseReader, JoinsDataLines) {
  expectWithEveryLineEnd({"data: a", ": note", "data:", "data: b", "", "data: c", "data: d", ""},
                         {"a\n\nb", "c\nd"});
}

TEST(SseReader, HoldsBackAnEventThatHasNotEnded) {
  expectWithEveryLineEnd({"data: a", "", "data: b"}, {"a"});
}

TEST(SseReader, ReadsLongLines) {
  const std::string text(1020, 'x');
  expectWithEveryLineEnd({"data:" + text, "data:" + text.substr(513), ""},
                         {text + "\n" + text.substr(513)});
}

TEST(SseReader, PassesOnALoneCommentAtOnce) {
  SseReader reader;
  SseReader::Event event;
  reader.feed(": data: ping\n");
  ASSERT_TRUE(reader.next(event));
  EXPECT_EQ(event.raw, ": data: ping\n");
  EXPECT_EQ(event.data, "");
  expectWithEveryLineEnd({":", "data: a", "", ": ping", "", "data: b", ""}, {"a", "b"});
}

TEST(SseReader, PassesOnAnOversizedEventWithoutItsData) {
  const std::string huge = "data: " + std::string(SseReader::kMaxEventBytes + 200 * kKiB, 'x');
  EXPECT_EQ(readEvents("data: a\n\n" + huge + "\ndata: tail\n\ndata: b\n\n", 1, 64 * kKiB),
            (Texts{"a", "b"}));

  SseReader reader;
  SseReader::Event event;
  reader.feed(huge);
  ASSERT_TRUE(reader.next(event));
  ASSERT_FALSE(reader.next(event));
  EXPECT_TRUE(reader.midEvent());
  reader.feed("\n\n");
  ASSERT_TRUE(reader.next(event));
  EXPECT_FALSE(reader.midEvent());
}

TEST(SseReader, GivesTheSameEventsHoweverRandomInputIsSplit) {
  const Texts parts = {"data: a", "data:", "b", ":", "\n", "\n", "\r", "\r\n"};
  std::mt19937 random(1);
  for (int round = 0; round < 200; ++round) {
    std::string input;
    for (int i = 0; i < 20; ++i) {
      input += parts[random() % parts.size()];
    }
    expectAtEverySplit(input, readEvents(input, input.size(), 1));
  }
}

TEST(Headers, KeepsOrderAndValuesAndLowersNames) {
  Headers headers;
  headers.add("X-One", "First");
  headers.add("Empty", "");
  headers.add("x-ONE", "Second");
  EXPECT_EQ(headers.lines(), "x-one: First\r\nempty: \r\nx-one: Second\r\n");
  EXPECT_EQ(headers.find("x-one"), "First");
  EXPECT_EQ(headers.find("empty"), "");
  EXPECT_EQ(headers.find("x-on"), std::nullopt);
  EXPECT_EQ(headers[2].value, "Second");
}

TEST(Headers, FindsWholeTokensInEveryFieldOfAName) {
  Headers headers;
  headers.add("connection", "a");
  headers.add("connection", "b ,\tKeep-Alive, ");
  headers.add("other", "close");
  EXPECT_TRUE(headers.lists("connection", "keep-alive"));
  EXPECT_FALSE(headers.lists("connection", "keep"));
  EXPECT_FALSE(headers.lists("connection", "close"));
}

TEST(Headers, EndToEndLeavesOutWhatBelongsToOneConnection) {
  Headers headers;
  headers.add("Accept", "a");
  headers.add("Connection", "close, X-Hop");
  for (const char* name : {"X-Hop", "Host", "Expect", "TE", "Upgrade", "Content-Length", "Trailer",
                           "Transfer-Encoding", "Keep-Alive", "Proxy-Authorization", "X-Dropped"}) {
    headers.add(name, "v");
  }
  headers.add("Accept", "b");
  EXPECT_EQ(endToEnd(headers, [](std::string_view name) { return name == "x-dropped"; }).lines(),
            "accept: a\r\naccept: b\r\n");
}

TEST(RetryAfter, IsInSecondsMillisecondsOrADate) {
  using namespace std::chrono_literals;
  const auto asked = [](std::initializer_list<Headers::Field> fields) {
    Headers headers;
    for (const auto& [name, value] : fields) {
      headers.add(name, value);
    }
    return retryAfter(headers, 0);
  };
  constexpr std::string_view kMinuteOne = "Thu, 01 Jan 1970 00:01:00 GMT";
  EXPECT_EQ(asked({{"retry-after", "45"}}), 45s);
  EXPECT_EQ(asked({{"retry-after", "0.5"}}), 500ms);
  EXPECT_EQ(asked({{"retry-after", "2"}, {"retry-after-ms", "1200"}}), 1200ms);
  EXPECT_EQ(asked({{"retry-after", kMinuteOne}}), 60s);
  EXPECT_EQ(asked({{"retry-after", kMinuteOne}, {"date", "Thu, 01 Jan 1970 00:00:50 GMT"}}), 10s);
  EXPECT_EQ(asked({{"retry-after", "-3"}}), 0s);
  EXPECT_EQ(asked({{"retry-after", "99999999999999999999999"}}), 24h);
  for (const char* unusable : {"", "soon", "nan", "inf", "1, 2"}) {
    EXPECT_EQ(asked({{"retry-after", unusable}}), std::nullopt) << unusable;
  }
}

} // namespace
} // namespace warmgate::http
