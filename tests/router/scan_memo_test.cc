// A scan that resumes from the memo must find just what a whole scan finds.
#include <algorithm>
#include <random>
#include <thread>

#include <gtest/gtest.h>

#include "router/protocol/scan/scan_memo.h"
#include "tests/router/described_scan.h"

namespace warmgate::router {
namespace {

class ScanMemoTest : public testing::Test {
protected:
  // Gives how many of its pieces had been hashed before, or were kept for the next time.
  size_t check(const std::string& text, Hash sender = {}) {
    const std::string padded = text + std::string(kScanPadding, '\0');
    const std::string_view body(padded.data(), text.size());
    auto scan = scanBody(api_, body, testHasher(), *memo_, sender);
    const auto is_known = [](const Piece& piece) { return piece.first_block != Piece::kUnhashed; };
    const size_t known = scan ? std::ranges::count_if(scan->pieces, is_known) : 0;
    EXPECT_EQ(described(std::move(scan)), described(scanBody(api_, body, testHasher())));
    return known;
  }

  static std::string turns(size_t count, const std::string& topic = "") {
    std::string messages = message("system", topic + "Be brief.");
    for (size_t turn = 0; turn < count; ++turn) {
      messages += "," + message("user", std::to_string(turn) + std::string(1000, 'u'));
    }
    return messages;
  }

  Api api_ = Api::Chat;
  std::unique_ptr<ScanMemo> memo_ = std::make_unique<ScanMemo>();
};

TEST_F(ScanMemoTest, KeepsAStartOnlyOnceItHasReturned) {
  EXPECT_EQ(check(chat(turns(20))), 0U);
  EXPECT_EQ(check(chat(turns(20, "Another. "))), 0U);
  EXPECT_EQ(memo_->bytes(), 0U);
  check(chat(turns(21)));
  EXPECT_GE(check(chat(turns(22))), 2 * 18U);
}

TEST_F(ScanMemoTest, SendersAndApisShareNothing) {
  for (int i = 0; i < 3; ++i) {
    check(chat(turns(20)));
  }
  ASSERT_GT(check(chat(turns(20))), 0U);
  EXPECT_EQ(check(chat(turns(20)), {1, 2}), 0U);
  api_ = Api::Messages;
  EXPECT_EQ(check(chat(turns(20))), 0U);
}

TEST_F(ScanMemoTest, WhatFollowsACheckpointIsCheckedAsEver) {
  const std::string start = R"({"model":"m","messages":[)" + turns(20);
  for (int i = 0; i < 3; ++i) {
    check(start + "]}");
  }
  for (const char* end :
       {R"(],"model":"other"})", R"(],"Model":"other"})", R"(],"messages":[]})",
        R"(,{"role":"user","content":"a","content":"b"}]})", ",]}", "{}]}", "]} x", "]", "",
        ",{\"content\":\"\xff\"}]}", R"(,{"content":"\q"}]})", ",7]}"}) {
    SCOPED_TRACE(end);
    EXPECT_EQ(check(start + end), 0U);
  }
}

TEST_F(ScanMemoTest, ToolsAfterTheMessagesAreReadAgainIfTheyChange) {
  api_ = Api::Messages;
  size_t count = 20;
  for (const std::string tools :
       {R"([{"name":"a"},{"name":"b","cache_control":{"type":"ephemeral"}}])",
        R"([{"name":"a"},{"name":"c","cache_control":{"type":"ephemeral"}}])",
        R"([{"name":"a"},{"name":"c","cache_control":{"type":"ephemeral"}},])",
        R"([{"type":"web_search_20250305","name":"caf\u00e9"}] )",
        R"([{"type":"advisor","model":"dear"}])", R"([{"file_id":"theirs"}])",
        R"([{"container":"theirs"}])", R"([{"a":1}],"functions":[{"a":1}])", "[]", "null"}) {
    SCOPED_TRACE(tools);
    for (int turn = 0; turn < 4; ++turn) {
      check(R"({"model":"m","messages":[)" + turns(++count) + R"(],"tools":)" + tools +
            R"(,"system":"\u00e9"})");
    }
  }
}

TEST_F(ScanMemoTest, StaysWithinItsSizeAndKeepsWhatIsUsed) {
  constexpr size_t kSize = 100 * kKiB;
  memo_ = std::make_unique<ScanMemo>(kSize);
  const std::string steady = chat(turns(20));
  for (size_t topic = 0; topic < 40; ++topic) {
    for (size_t count = 18; count < 24; count += 2) {
      check(chat(turns(count, std::to_string(topic))));
      ASSERT_LE(memo_->bytes(), kSize);
    }
    check(steady);
  }
  const size_t before = memo_->bytes();
  EXPECT_GT(before, kSize / 2);
  check(steady);
  EXPECT_EQ(memo_->bytes(), before);
}

TEST_F(ScanMemoTest, ThreadsShareItWhileItEvicts) {
  memo_ = std::make_unique<ScanMemo>(30 * kKiB);
  const auto converse = [this] {
    for (size_t turn = 0; turn < 120; ++turn) {
      check(chat(turns(4 + turn / 4, std::to_string(turn % 4))));
    }
  };
  {
    const std::jthread other(converse);
    converse();
  }
  EXPECT_GT(memo_->bytes(), 0U);
}

// Conversations that grow, branch and are now and then broken, in each of the APIs' forms.
class Talker {
public:
  Talker(uint32_t seed, Api api) : random_(seed) {
    std::vector<std::string> members = {
        R"("model":"m")",
        R"("stream":true)",
        R"("temperature": 0.5)",
        R"("cache_salt":"s")",
        R"("stream_options":{})",
        R"("tools":[{"name":"t","cache_control":{"type":"ephemeral"}}])",
        (api == Api::Responses ? R"("instructions":)" : R"("system":)") + content()};
    std::ranges::shuffle(members, random_);
    const size_t before = random_() % (members.size() + 1);
    for (size_t i = 0; i < members.size(); ++i) {
      (i < before ? start_ : end_) += i < before ? members[i] + "," : "," + members[i];
    }
    start_ += api == Api::Responses ? R"("input":[)" : R"("messages" : [ )";
  }

  std::string next() {
    messages_.resize(random_() % 8 == 0 ? random_() % (messages_.size() + 1) : messages_.size());
    for (size_t more = 1 + random_() % 3; more > 0; --more) {
      messages_.push_back(
          R"({"role":)" + oneOf({R"("user")", R"("assistant")", R"("tool","id":"1")"}) +
          R"(,"content":)" + content() + oneOf({"}", " }\n", R"(,"tool_calls":[{"a":1}]})"}));
    }
    std::string body = start_ + messages_[0];
    for (size_t i = 1; i < messages_.size(); ++i) {
      body += "," + messages_[i];
    }
    body += "]" + end_ + "}";
    if (random_() % 6 == 0) {
      body[random_() % body.size()] = oneOf({"\"", "\\", "]", "x", "\xff"})[0];
    }
    return body;
  }

private:
  std::string oneOf(std::initializer_list<const char*> choices) {
    return choices.begin()[random_() % choices.size()];
  }

  std::string text() {
    std::string text = "\"";
    for (size_t runs = random_() % 4; runs > 0; --runs) {
      text += std::string(random_() % 700, 'a') +
              oneOf({"", R"(\n)", "é", R"(\u00e9)", R"(\/)", R"(\\s)", R"(\u001F)"});
    }
    return text + "\"";
  }

  std::string content() {
    if (random_() % 2 == 0) {
      return text();
    }
    return R"([{"type":"text","text":)" + text() +
           oneOf({"}", R"(,"cache_control":{"type":"ephemeral"}})",
                  R"(,"prompt_cache_breakpoint":{"mode":"explicit"}})",
                  R"(},{"type":"image","url":"u"})"}) +
           "]";
  }

  std::mt19937 random_;
  std::string start_ = "{";
  std::string end_;
  std::vector<std::string> messages_;
};

TEST_F(ScanMemoTest, AnyConversationIsReadAsByAWholeScan) {
  constexpr uint32_t kSeeds = 30;
  constexpr size_t kTurns = 24;
  size_t helped = 0;
  for (uint32_t seed = 0; seed < kSeeds && !HasFailure(); ++seed) {
    SCOPED_TRACE(seed);
    api_ = std::array{Api::Chat, Api::Messages, Api::Responses}[seed % 3];
    Talker talker(seed, api_);
    for (size_t turn = 0; turn < kTurns; ++turn) {
      helped += check(talker.next()) > 0 ? 1 : 0;
    }
  }
  EXPECT_GT(helped, kSeeds * kTurns / 2);
}

} // namespace
} // namespace warmgate::router
