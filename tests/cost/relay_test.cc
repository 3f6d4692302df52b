// What a worker allocates for a whole call and for one event, between real sockets.
#include <future>

#include <fmt/core.h>
#include <gtest/gtest.h>

#include "gateway/net/socket.h"
#include "tests/cost/allocations.h"
#include "tests/gateway/one_endpoint.h"
#include "tests/journal/journal_fixture.h"
#include "tools/bench/router_rig.h"

namespace warmgate::test {
namespace {

constexpr size_t kRounds = 20;

net::Fd listenOnLoopback() {
  return net::listenOn(net::resolve({"127.0.0.1", 0}).value().front()).value();
}

std::string post(const std::string& body, std::string_view credential) {
  return fmt::format(
      "POST /v1/chat/completions HTTP/1.1\r\nhost: gateway\r\nauthorization: Bearer {}\r\n"
      "content-type: application/json\r\ncontent-length: {}\r\n\r\n{}",
      credential, body.size(), body);
}

// The test plays the client and the engine, and turns the worker's loop itself.
class RelayTest : public journal::JournalFixture {
protected:
  void SetUp() override {
    JournalFixture::SetUp();
    writer_ = open();
    const std::string url = "http://" + net::localAddress(listener_).text();
    gateway_.emplace(url, *writer_);
    client_ = connect();
  }

  void TearDown() override {
    gateway_->worker.stop();
    gateway_->worker.loop().run();
    gateway_.reset();
    writer_.reset();
    JournalFixture::TearDown();
  }

  void turn() {
    gateway_->worker.loop().stop();
    allocations_ += allocationsOf([this] { gateway_->worker.loop().run(); }).count;
  }

  net::Fd accept() {
    while (true) {
      if (auto accepted = net::acceptFrom(listener_)) {
        return std::move(*accepted);
      }
      turn();
    }
  }

  void send(const net::Fd& socket, std::string_view bytes) {
    while (!bytes.empty()) {
      bytes.remove_prefix(
          std::max<ssize_t>(::send(socket.get(), bytes.data(), bytes.size(), 0), 0));
      turn();
    }
  }

  void await(const net::Fd& socket, std::string_view ending) {
    std::string received;
    std::string room(64 * kKiB, '\0');
    while (!received.ends_with(ending)) {
      turn();
      received.append(room, 0,
                      std::max<ssize_t>(recv(socket.get(), room.data(), room.size(), 0), 0));
    }
  }

  void ask(const std::string& body) {
    send(client_, post(body, credential_));
    if (!engine_) {
      engine_ = accept();
    }
    await(engine_, body);
  }

  void call(const std::string& body) {
    constexpr std::string_view kAnswer =
        R"({"id":"chatcmpl-8f3a1c0d5e7b4a29b6d2","choices":[{"message":{"content":"Done."},)"
        R"("finish_reason":"stop"}],"usage":{"prompt_tokens":300,"completion_tokens":60}})";
    ask(body);
    send(engine_,
         fmt::format(
             "HTTP/1.1 200 OK\r\ncontent-type: application/json\r\ncontent-length: {}\r\n\r\n{}",
             kAnswer.size(), kAnswer));
    await(client_, kAnswer);
  }

  void relay(std::string_view event) {
    const std::string chunk = fmt::format("{:x}\r\n{}\r\n", event.size(), event);
    send(engine_, chunk);
    await(client_, chunk);
  }

  // The mean of some rounds, after as many to warm up.
  double allocationsFor(const std::function<void(size_t round)>& work) {
    for (size_t round = 0; round < 2 * kRounds; ++round) {
      allocations_ = round == kRounds ? 0 : allocations_;
      work(round);
    }
    return static_cast<double>(allocations_) / kRounds;
  }

  net::EventLoop& helper() { return gateway_->worker.helper(); }
  net::Fd connect() {
    net::Fd client =
        net::startConnect(net::resolve(net::localAddress(listener_)).value().front()).value();
    gateway_->worker.server().adopt(accept());
    return client;
  }

  size_t memoBytes() const { return gateway_->services.scans.bytes(); }

  std::string credential_ = "first";
  net::Fd listener_ = listenOnLoopback();
  net::Fd client_;
  net::Fd engine_;

private:
  std::unique_ptr<journal::Writer> writer_;
  std::optional<gateway::OneEndpoint> gateway_;
  size_t allocations_ = 0;
};

TEST_F(RelayTest, ACallAllocatesWithinItsBudgetWhateverItsSize) {
  for (const size_t bytes : {1500, 32'000, 400'000}) {
    const double never_seen =
        allocationsFor([&](size_t round) { call(bench::agentBody(bytes, bytes + round)); });
    const double growing = allocationsFor(
        [&](size_t round) { call(bench::agentBody(bytes + round * bytes / 100, 0)); });
    EXPECT_GT(never_seen, 0) << "nothing is being counted";
    EXPECT_LE(never_seen, 42) << bytes;
    EXPECT_LE(growing, 57) << bytes;
  }
}

TEST_F(RelayTest, OnlyTheSameSendersReturnEarnsABodyItsCheckpoint) {
  const std::string body = bench::agentBody(32'000, 1);
  for (const char* credential : {"first", "second", "third"}) {
    credential_ = credential;
    call(body);
  }
  EXPECT_EQ(memoBytes(), 0U);
  call(body);
  call(body);
  EXPECT_GT(memoBytes(), 0U);
}

TEST_F(RelayTest, OtherCallsGoOnWhileALargeBodyWaitsForTheHelper) {
  std::promise<void> release;
  helper().post([released = release.get_future().share()] { released.wait(); });
  const net::Fd other = connect();
  send(other, post(bench::agentBody(2 * kMiB, 1) + "]", credential_));
  for (uint64_t conversation = 2; conversation < 12; ++conversation) {
    call(bench::agentBody(1500, conversation));
  }
  char byte = 0;
  EXPECT_EQ(recv(other.get(), &byte, 1, MSG_PEEK), -1) << "the worker has scanned and refused it";
  release.set_value();
  await(other, "}}");
}

TEST_F(RelayTest, AnOrdinaryEventAllocatesNothing) {
  ask(R"({"model":"m","stream":true,"stream_options":{"include_usage":true},)"
      R"("messages":[{"role":"user","content":"Hello"}]})");
  send(engine_,
       "HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\ntransfer-encoding: chunked\r\n\r\n");
  // Parsing would allocate, so this also shows that it is not parsed.
  EXPECT_EQ(allocationsFor([this](size_t round) {
              relay(fmt::format(R"(data: {{"id":"c","choices":[{{"delta":{{"content":"word {}"}},)"
                                R"("finish_reason":null}}],"usage":null}})"
                                "\n\n",
                                round));
            }),
            0);
}

} // namespace
} // namespace warmgate::test
