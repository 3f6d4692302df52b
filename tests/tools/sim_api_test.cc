#include <optional>
#include <string>
#include <vector>

#include <gtest/gtest.h>

#include "config/base/json.h"
#include "gateway/http/client/exchange.h"
#include "gateway/http/client/pool.h"
#include "gateway/http/sse_reader.h"
#include "tests/gateway/transport/loopback.h"
#include "tools/sim/simulator.h"

namespace warmgate::sim {
namespace {

using namespace std::chrono_literals;

constexpr const char* kChat = "/v1/chat/completions";
constexpr const char* kCompletions = "/v1/completions";
const std::string kHello = R"("messages":[{"role":"user","content":"Hello, world"}])";
const std::string kStreamed = R"(,"stream":true,"stream_options":{"include_usage":true})";

std::string bodyWith(const std::string& members) {
  return R"({"model":"sim",)" + members + "}";
}

Json parsed(std::string_view text) {
  return Json::parse(text).value();
}

const Json& choiceOf(const Json& object) {
  return object["choices"].items.at(0);
}

struct Reply {
  http::ResponseHead head;
  std::string body;
  bool over = false;
  bool whole = false;

  Json json() const { return parsed(body); }
  std::string error() const { return json()["error"]["message"].text; }
  std::string content() const { return choiceOf(json())["message"]["content"].text; }
  uint64_t cached() const {
    return json()["usage"]["prompt_tokens_details"]["cached_tokens"].count().value();
  }

  std::vector<std::string> events() const {
    std::vector<std::string> data;
    http::SseReader reader;
    reader.feed(body);
    for (http::SseReader::Event event; reader.next(event);) {
      data.emplace_back(event.data);
    }
    return data;
  }

  std::string streamedContent() const {
    std::string text;
    for (const std::string& event : events()) {
      const Json chunk = event == "[DONE]" ? Json() : parsed(event);
      text += chunk["choices"].items.empty() ? "" : choiceOf(chunk)["delta"]["content"].text;
    }
    return text;
  }
};

class SimTest : public testing::Test, private http::ResponseHandler {
protected:
  void begin(std::string_view method, const char* path, std::string body,
             const http::Headers& headers = {}) {
    if (!simulator_) {
      simulator_ = Simulator::start(options_).value();
      pool_.emplace(loop_, http::Origin{simulator_->address(), "sim"});
    }
    reply_ = {};
    http::ResponseHandler& handler = *this;
    exchange_.emplace(*pool_, http::Request{method, path, headers, http::Body::of(std::move(body))},
                      handler);
  }

  Reply finish() {
    loop_.runUntil([&] { return reply_.over; });
    return reply_;
  }

  Reply get(const char* path) {
    begin("GET", path, "");
    return finish();
  }

  Reply post(const char* path, const std::string& members, const http::Headers& headers = {}) {
    begin("POST", path, bodyWith(members), headers);
    return finish();
  }

  static http::Headers fault(std::string_view kind) {
    http::Headers headers;
    headers.add("x-sim-fault", kind);
    return headers;
  }

  // Each round trip gives the simulator's thread a turn.
  void awaitAborted() {
    while (simulator_->counters().aborted == 0) {
      get("/health");
    }
  }

  test::TestLoop loop_;
  Options options_{.listen = {"127.0.0.1", 0},
                   .output_tokens = 4,
                   .prefill_rate = 1'000'000'000,
                   .step_time = 0ms,
                   .decode_time = 0ms};
  std::unique_ptr<Simulator> simulator_;
  std::optional<http::Pool> pool_;
  std::optional<http::Exchange> exchange_;
  Reply reply_;

private:
  void onResponseHead(http::ResponseHead head) override {
    reply_.head = std::move(head);
    loop_.wake();
  }
  void onResponseBody(std::string_view bytes) override {
    reply_.body += bytes;
    loop_.wake();
  }
  void onResponseEnd() override {
    reply_.over = reply_.whole = true;
    loop_.wake();
  }
  void onFailure(const http::Failure& /*failure*/) override {
    reply_.over = true;
    loop_.wake();
  }
};

TEST_F(SimTest, AnswersAChat) {
  http::Headers headers;
  headers.add("x-request-id", "mine");
  const Reply reply = post(kChat, kHello, headers);
  const Json json = reply.json();
  EXPECT_EQ(reply.head.headers.find("x-request-id"), "mine");
  EXPECT_EQ(json["id"].text, "chatcmpl-mine");
  EXPECT_EQ(json["object"].text, "chat.completion");
  EXPECT_EQ(choiceOf(json)["finish_reason"].text, "stop");
  EXPECT_EQ(reply.content().size(), 16U);
  // The template adds 5 marks, 1 token for "user" and 3 for "assistant".
  EXPECT_EQ(json["usage"].compact(), R"({"prompt_tokens":12,"completion_tokens":4,)"
                                     R"("total_tokens":16,)"
                                     R"("prompt_tokens_details":{"cached_tokens":0}})");
}

TEST_F(SimTest, StreamsTheSameAnswer) {
  const std::string limited = kHello + R"(,"max_tokens":9,"max_completion_tokens":2)";
  const Reply reply = post(kChat, limited + kStreamed);
  const auto events = reply.events();
  ASSERT_EQ(events.size(), 6U);
  EXPECT_EQ(reply.head.headers.find("content-type"), "text/event-stream");
  EXPECT_EQ(choiceOf(parsed(events[0]))["delta"].compact(), R"({"role":"assistant","content":""})");
  EXPECT_EQ(choiceOf(parsed(events[3]))["finish_reason"].text, "length");
  EXPECT_EQ(parsed(events[4])["usage"]["completion_tokens"].count(), 2U);
  EXPECT_EQ(events[5], "[DONE]");
  EXPECT_EQ(reply.streamedContent(), post(kChat, limited).content());
  EXPECT_EQ(post(kChat, limited + R"(,"stream":true)").body.find("usage"), std::string::npos);
}

TEST_F(SimTest, StreamsALongAnswerWholeToAClientThatFallsBehind) {
  const Reply reply = post(kChat, kHello + R"(,"stream":true,"max_tokens":5000)");
  EXPECT_EQ(reply.events().size(), 5003U);
  EXPECT_TRUE(reply.whole);
}

TEST_F(SimTest, TokenIdsStandForTheSamePromptAndAnswer) {
  const std::string with_ids = R"(,"return_token_ids":true)";
  const Json by_text =
      post(kCompletions, R"("prompt":")" + std::string(99, 'a') + '"' + with_ids).json();
  const Json& prompt_ids = choiceOf(by_text)["prompt_token_ids"];
  EXPECT_EQ(prompt_ids.items.size(), 25U);
  EXPECT_EQ(choiceOf(by_text)["token_ids"].items.size(), 4U);

  const Reply by_ids = post(kCompletions, R"("prompt":)" + prompt_ids.compact());
  EXPECT_EQ(by_ids.cached(), 16U);
  EXPECT_EQ(choiceOf(by_ids.json())["text"].text, choiceOf(by_text)["text"].text);

  const auto events = post(kChat, kHello + kStreamed + with_ids).events();
  EXPECT_EQ(parsed(events.at(0))["prompt_token_ids"].items.size(), 12U);
  EXPECT_TRUE(parsed(events.at(1))["prompt_token_ids"].is(Json::Kind::Null));
  EXPECT_EQ(choiceOf(parsed(events.at(1)))["token_ids"].items.size(), 1U);
}

TEST_F(SimTest, CachesWhatThePromptRendersTo) {
  const std::string half(200, 'a');
  const std::string tools = R"("tools":[{"type":"function","function":{"name":"f"}}],)";
  const std::string plain = R"("messages":[{"role":"user","content":"a)" + half + half + R"("}])";
  const std::string in_parts = R"("messages": [{"content": [{"type":"text","text":"\u0061)" + half +
                               R"("}, {"type":"text","text":")" + half + R"("}], "role": "user"}])";
  EXPECT_EQ(post(kChat, plain).cached(), 0U);
  EXPECT_EQ(post(kChat, in_parts).cached(), 96U);
  EXPECT_EQ(post(kChat, tools + plain).cached(), 0U);
  EXPECT_EQ(post(kChat, plain + R"(,"cache_salt":"s")").cached(), 0U);

  const Counters counters = simulator_->counters();
  EXPECT_EQ(counters.requests, 4U);
  EXPECT_EQ(counters.prompt_tokens_cached, 96U);
  const std::string line =
      "\nsim_prompt_tokens_computed_total " + std::to_string(counters.prompt_tokens_computed);
  EXPECT_NE(get("/metrics").body.find(line + "\n"), std::string::npos);
}

TEST_F(SimTest, ServesItsOtherPaths) {
  EXPECT_EQ(get("/v1/models?x").json()["data"].items.at(0)["id"].text, "sim");
  EXPECT_EQ(get("/health").head.status, 200);
  EXPECT_EQ(get("/props").head.status, 404);
  EXPECT_EQ(get(kChat).head.headers.find("allow"), "POST");
  EXPECT_EQ(post(kChat, kHello + R"(,"model":"other")").head.status, 404);
}

TEST_F(SimTest, NamesWhatIsWrongWithABody) {
  struct Case {
    const char* path;
    std::string body;
    const char* cause;
  };
  const std::string tiny_number = "0." + std::string(200, '0') + "1e-2147483639";
  for (const Case& bad : std::vector<Case>{
           {kChat, "", "invalid JSON at byte 0"},
           {kChat, "[1]", "a JSON object"},
           {kChat, bodyWith(kHello) + '\0' + "x", "must not be followed"},
           {kChat, bodyWith("\"user\":\"\xff\""), "not UTF-8"},
           {kChat, std::string(200'000, '['), "deeper than 256"},
           {kChat, bodyWith(R"("messages":[])"), "at least one message"},
           {kChat, bodyWith(R"("messages":[7])"), "messages[0].role"},
           {kChat, bodyWith(R"("messages":[{"role":"user","content":7}])"), "messages[0].content"},
           {kChat, bodyWith(kHello + R"(,"stream":"yes")"), "stream must be true or false"},
           {kChat, bodyWith(kHello + R"(,"stream_options":{"include_usage":true})"), "only when"},
           {kChat, bodyWith(kHello + R"(,"n":2)"), "n must be 1"},
           {kChat, bodyWith(kHello + R"(,"max_tokens":0)"), "max_tokens must"},
           {kChat, bodyWith(kHello + R"(,"max_tokens":)" + tiny_number), "max_tokens must"},
           {kChat, bodyWith(kHello + R"(,"max_tokens":18446744073709551615)"), "context length"},
           {kCompletions, bodyWith(R"("prompt":"")"), "not empty"},
           {kCompletions, bodyWith(R"("prompt":[1,-2])"), "token ids"},
           {kCompletions, bodyWith(R"("prompt":["a","b"])"), "one prompt"},
       }) {
    begin("POST", bad.path, bad.body);
    const Reply reply = finish();
    EXPECT_EQ(reply.head.status, 400) << bad.cause;
    EXPECT_NE(reply.error().find(bad.cause), std::string::npos) << reply.error();
  }
  EXPECT_EQ(simulator_->counters().requests, 0U);
}

TEST_F(SimTest, RefusesWhenFullAndFreesThePlaceOfAClientThatLeaves) {
  options_.step_time = 1h;
  options_.max_running = 1;
  options_.max_waiting = 0;
  get("/health");
  test::Peer first(loop_, net::startConnect(net::resolve(simulator_->address())->front()).value(),
                   net::Connection::Origin::Connecting);
  const std::string body = bodyWith(kHello + kStreamed);
  first->write("POST /v1/chat/completions HTTP/1.1\r\nHost: sim\r\nContent-Length: " +
               std::to_string(body.size()) + "\r\n\r\n" + body);
  first.await("\n\n\r\n");
  EXPECT_EQ(post(kChat, kHello).error(), "the engine's queue is full");

  first->close();
  awaitAborted();
  EXPECT_EQ(simulator_->counters().running + simulator_->counters().waiting, 0U);
}

TEST_F(SimTest, InjectsAStatusByRateUnlessTheHeaderSaysOtherwise) {
  options_.faults = {parseFaultRate("429=1").value()};
  const Reply reply = post(kChat, kHello);
  EXPECT_EQ(reply.head.status, 429);
  EXPECT_EQ(reply.head.headers.find("retry-after"), "1");
  EXPECT_EQ(post(kChat, kHello, fault("none")).head.status, 200);
  EXPECT_EQ(post(kChat, kHello, fault("500")).head.status, 500);
  EXPECT_EQ(post(kChat, kHello, fault("gremlin")).head.status, 400);
}

TEST_F(SimTest, InjectsFaultsIntoAStream) {
  const std::string answer = post(kChat, kHello).content();

  const Reply error = post(kChat, kHello + kStreamed, fault("error@1"));
  EXPECT_EQ(error.streamedContent(), answer.substr(0, 4));
  EXPECT_EQ(parsed(error.events().at(2))["error"]["code"].count(), 500U);

  const Reply cut = post(kChat, kHello + kStreamed, fault("cut@99"));
  EXPECT_EQ(cut.streamedContent(), answer.substr(0, 12));
  EXPECT_FALSE(cut.whole);

  const Reply dropped = post(kChat, kHello + kStreamed, fault("drop@1"));
  EXPECT_EQ(dropped.streamedContent(), answer.substr(0, 4) + answer.substr(8));
  EXPECT_TRUE(dropped.whole);

  begin("POST", kChat, bodyWith(kHello + kStreamed), fault("hang@2"));
  loop_.runUntil([&] { return reply_.streamedContent() == answer.substr(0, 8); });
  exchange_.reset();
  awaitAborted(); // So its response was still open.
}

TEST_F(SimTest, InjectsFaultsIntoAWholeBody) {
  const Reply error = post(kChat, kHello, fault("error"));
  EXPECT_EQ(error.head.status, 200);
  EXPECT_NE(error.error(), "");
  EXPECT_FALSE(post(kChat, kHello, fault("cut")).whole);
  EXPECT_EQ(post(kChat, kHello, fault("drop")).content().size(), 12U);
  EXPECT_EQ(post(kChat, kHello, fault("usage")).json()["usage"]["total_tokens"].count(), 18U);
}

TEST_F(SimTest, SaysWhyItCannotStart) {
  get("/health");
  options_.listen = simulator_->address();
  EXPECT_TRUE(Simulator::start(options_).error().starts_with("cannot listen on 127.0.0.1:"));
}

} // namespace
} // namespace warmgate::sim
