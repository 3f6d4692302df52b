#include <gtest/gtest.h>

#include "config/base/json.h"
#include "router/protocol/json_skimmer.h"

namespace warmgate::router {
namespace {

std::string repeated(std::string_view text, size_t times) {
  std::string all;
  while (times-- > 0) {
    all += text;
  }
  return all;
}

TEST(JsonSkimmer, KeepsWhatIsReadOfALongReplyHoweverItIsSplit) {
  const std::string body = R"({"id": "r", "text": "start )" +
                           repeated(R"(é\"]\ud83d\ude00\\)", 20'000) + R"(", "numbers": [[)" +
                           repeated("0.25, ", 50'000) + R"(1]], "logprobs": [)" +
                           repeated(R"({"token": "[", "bytes": [91]}, )", 30'000) +
                           R"({}], "usage": {"prompt_tokens": 7}})";
  for (const size_t step : {1, 7, 65'536}) {
    JsonSkimmer skimmer;
    for (size_t at = 0; at < body.size(); at += step) {
      skimmer.feed(std::string_view(body).substr(at, step));
    }
    EXPECT_LT(skimmer.text().size(), 2 * JsonSkimmer::kWholeBytes);
    const Json kept = Json::parse(skimmer.text()).value();
    EXPECT_EQ(kept["id"].text, "r");
    EXPECT_EQ(kept["text"].text, "start .");
    EXPECT_EQ(kept["usage"]["prompt_tokens"].count(), 7U);
  }
}

TEST(JsonSkimmer, StaysSmallOnWhatIsNotJson) {
  for (const std::string_view junk : {"[", "]", ",", "\"", "a", "{\"a\":1,"}) {
    JsonSkimmer skimmer;
    skimmer.feed(repeated(junk, 1'000'000));
    EXPECT_LE(skimmer.text().size(), 2 * JsonSkimmer::kWholeBytes + 1024) << junk;
  }
}

} // namespace
} // namespace warmgate::router
