#include <deque>
#include <optional>

#include <gtest/gtest.h>

#include "gateway/http/client/exchange.h"
#include "gateway/http/client/fetch.h"
#include "gateway/http/client/pool.h"
#include "gateway/net/listener.h"
#include "tests/gateway/transport/loopback.h"

namespace warmgate::http {
namespace {

using namespace std::chrono_literals;
using test::Peer;

const std::string kRequest = "POST /v1 HTTP/1.1\r\nhost: origin\r\ncontent-length: 2\r\n\r\nhi";
const std::string kOk = "HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nok";
const std::string kStreamHead = "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n";

Request smallRequest() {
  return {.target = "/v1", .body = Body::of("hi")};
}

// An exchange, and what its handler has been told.
struct Attempt final : ResponseHandler {
  explicit Attempt(test::TestLoop& test_loop) : loop(test_loop) {}

  void onResponseHead(ResponseHead head) override {
    status = head.status;
    loop.wake();
  }
  void onResponseBody(std::string_view bytes) override {
    body += bytes;
    if (cancel_on_body) {
      exchange.reset();
    }
    loop.wake();
  }
  void onResponseEnd() override {
    ended = true;
    loop.wake();
  }
  void onFailure(const Failure& given) override {
    failure = given;
    loop.wake();
  }

  bool succeeds() {
    loop.runUntil([&] { return ended || failure; });
    return ended;
  }
  std::optional<Failure::Kind> failsAs() {
    return succeeds() ? std::nullopt : std::optional(failure->kind);
  }

  test::TestLoop& loop;
  std::optional<Exchange> exchange;
  bool cancel_on_body = false;
  int status = 0;
  std::string body;
  bool ended = false;
  std::optional<Failure> failure;
};

class ExchangeTest : public testing::Test {
protected:
  ExchangeTest() {
    listener_ = net::Listener::open(loop_, {"127.0.0.1", 0}, [this](net::Fd socket) {
                  Peer& peer = accepted_.emplace_back(loop_, std::move(socket),
                                                      net::Connection::Origin::Accepted);
                  if (accept_paused_) {
                    peer.pause();
                  }
                  loop_.wake();
                }).value();
    origin_.address = listener_->address();
  }

  // The port stays bound, so that nobody else takes it, but nothing listens there.
  net::SocketAddress refusingAddress() {
    net::SocketAddress address = net::resolve({"127.0.0.1", 0})->front();
    unlistening_ = net::Fd(socket(AF_INET, SOCK_STREAM, 0));
    auto* raw = reinterpret_cast<sockaddr*>(&address.storage);
    EXPECT_EQ(bind(unlistening_.get(), raw, address.length), 0);
    return net::resolve(net::localAddress(unlistening_))->front();
  }

  Pool& pool() { return pool_ ? *pool_ : pool_.emplace(loop_, origin_); }

  Attempt& start(Request request = smallRequest()) {
    Attempt& attempt = attempts_.emplace_back(loop_);
    attempt.exchange.emplace(pool(), std::move(request), attempt);
    return attempt;
  }

  Peer& accepted(size_t index) {
    loop_.runUntil([&] { return accepted_.size() > index; });
    return accepted_[index];
  }

  // Waits for the small request on a connection, and replies.
  Peer& reply(size_t index, const std::string& bytes) {
    Peer& server = accepted(index);
    server.await("hi");
    EXPECT_EQ(std::exchange(server.received, ""), kRequest);
    server->write(bytes);
    server->flush();
    return server;
  }

  void leaveAnIdleConnection() {
    Attempt& attempt = start();
    reply(0, kOk);
    ASSERT_TRUE(attempt.succeeds());
  }

  test::TestLoop loop_;
  std::unique_ptr<net::Listener> listener_;
  net::Fd unlistening_;
  bool accept_paused_ = false;
  std::deque<Peer> accepted_;
  Origin origin_{.authority = "origin", .timeouts = {.connect = 1h, .first_byte = 1h, .idle = 1h}};
  std::optional<Pool> pool_;
  std::deque<Attempt> attempts_;
};

TEST_F(ExchangeTest, ReusesAConnection) {
  leaveAnIdleConnection();
  Attempt& second = start();
  reply(0, "HTTP/1.1 100 Continue\r\n\r\n" + kStreamHead + "2\r\nok\r\n0\r\n\r\n");
  ASSERT_TRUE(second.succeeds());
  EXPECT_EQ(second.status, 200);
  EXPECT_EQ(second.body, "ok");
  EXPECT_EQ(accepted_.size(), 1U);
}

TEST_F(ExchangeTest, DoesNotReuseAConnectionThatCannotBeTrusted) {
  size_t index = 0;
  for (const std::string& response :
       {kOk + "surplus", std::string("HTTP/1.1 204 \r\nConnection: close\r\n\r\n")}) {
    Attempt& attempt = start();
    reply(index++, response).awaitClose();
    EXPECT_TRUE(attempt.succeeds());
  }
}

TEST_F(ExchangeTest, SendsAgainIfAReusedConnectionWasClosed) {
  leaveAnIdleConnection();
  accepted_[0]->close(); // The loop does not run, so the pool cannot know.
  Attempt& second = start();
  reply(1, kOk);
  EXPECT_TRUE(second.succeeds());
}

TEST_F(ExchangeTest, DoesNotSendAgainOnceTheResponseHasBegun) {
  leaveAnIdleConnection();
  Attempt& second = start();
  reply(0, "HTTP/1.1 2")->close();
  EXPECT_EQ(second.failsAs(), Failure::Kind::Unreachable);
  EXPECT_EQ(accepted_.size(), 1U);
}

TEST_F(ExchangeTest, DoesNotSendAgainIfANewConnectionCloses) {
  Attempt& attempt = start();
  reply(0, "")->close();
  ASSERT_EQ(attempt.failsAs(), Failure::Kind::Unreachable);
  EXPECT_EQ(attempt.failure->cause, "the connection closed before a response");
}

TEST_F(ExchangeTest, ReportsARefusedConnection) {
  refusingAddress();
  origin_.address = net::localAddress(unlistening_);
  Attempt& attempt = start();
  EXPECT_FALSE(attempt.failure);
  ASSERT_EQ(attempt.failsAs(), Failure::Kind::Unreachable);
  EXPECT_EQ(attempt.failure->cause, "cannot connect: Connection refused");
  EXPECT_FALSE(attempt.failure->sent);
}

TEST_F(ExchangeTest, TriesTheNextAddress) {
  const net::SocketAddress listening = net::resolve(listener_->address())->front();
  std::optional<Result<Dialer::Dialed, Failure>> dialed;
  const Dialer dialer(loop_, origin_, {refusingAddress(), listening}, [&](Dialer&, auto given) {
    dialed = std::move(given);
    loop_.wake();
  });
  loop_.runUntil([&] { return dialed.has_value(); });
  EXPECT_TRUE(dialed->value().address == listening);
}

TEST_F(ExchangeTest, TellsAProperCloseFromACut) {
  const std::string until_close = "HTTP/1.1 200 OK\r\n\r\nok";
  Attempt& whole = start();
  reply(0, until_close)->close();
  EXPECT_TRUE(whole.succeeds());
  EXPECT_EQ(whole.body, "ok");

  Attempt& cut = start();
  reply(1, kStreamHead + "2\r\nok\r\n")->close();
  EXPECT_EQ(cut.failsAs(), Failure::Kind::Truncated);
  EXPECT_EQ(cut.body, "ok");

  Attempt& reset = start();
  Peer& server = reply(2, until_close);
  loop_.runUntil([&] { return reset.body == "ok"; });
  server.reset();
  EXPECT_EQ(reset.failsAs(), Failure::Kind::Truncated);
}

TEST_F(ExchangeTest, DestroyingItClosesTheConnectionEvenFromACallback) {
  Attempt& waiting = start();
  Peer& server = reply(0, "");
  waiting.exchange.reset();
  server.awaitClose();

  Attempt& streaming = start();
  streaming.cancel_on_body = true;
  reply(1, kStreamHead + "1\r\na\r\n1\r\nb\r\n0\r\n\r\n").awaitClose();
  EXPECT_EQ(streaming.body, "a");
  EXPECT_FALSE(waiting.failure || streaming.failure || streaming.ended);
}

TEST_F(ExchangeTest, SendsALargeBodyInSlicesToASlowReader) {
  const auto text = std::make_shared<const std::string>(test::largeBody());
  Body body{.owner = text};
  for (size_t at = 0; at < text->size(); at += 300'001) {
    body.slices.push_back(std::string_view(*text).substr(at, 300'001));
  }
  accept_paused_ = true;
  start({.target = "/v1", .body = body});
  Peer& server = accepted(0);
  loop_.settle();
  server->resumeReading();
  const std::string head =
      "POST /v1 HTTP/1.1\r\nhost: origin\r\ncontent-length: " + std::to_string(text->size()) +
      "\r\n\r\n";
  loop_.runUntil([&] { return server.received.size() >= head.size() + text->size(); });
  EXPECT_TRUE(server.received == head + *text);
}

TEST_F(ExchangeTest, FramesTheBodyOfAGetOnlyIfItHasOne) {
  start({.method = "GET", .target = "/"});
  accepted(0).await("\r\n\r\n");
  EXPECT_EQ(accepted_[0].received, "GET / HTTP/1.1\r\nhost: origin\r\n\r\n");
  start({.method = "GET", .target = "/", .body = Body::of("hi")});
  accepted(1).await("hi");
  EXPECT_EQ(accepted_[1].received, "GET / HTTP/1.1\r\nhost: origin\r\ncontent-length: 2\r\n\r\nhi");
}

TEST_F(ExchangeTest, TakesAResponseThatComesBeforeTheUploadEnds) {
  accept_paused_ = true;
  Attempt& attempt = start({.target = "/v1", .body = Body::of(test::largeBody())});
  Peer& server = accepted(0);
  loop_.settle();
  server->write("HTTP/1.1 413 Too Large\r\nContent-Length: 0\r\n\r\n");
  EXPECT_TRUE(attempt.succeeds());
  EXPECT_EQ(attempt.status, 413);

  accept_paused_ = false;
  start();
  reply(1, kOk); // Not on the first connection, where part of a body is still owed.
}

TEST_F(ExchangeTest, APauseHoldsTheServerBackAndLosesNothing) {
  const std::string body = test::largeBody();
  Attempt& attempt = start();
  attempt.exchange->pause();
  Peer& server = reply(0, "HTTP/1.1 200 OK\r\n\r\n" + body);
  loop_.settle();
  EXPECT_EQ(attempt.status, 0);
  EXPECT_GT(server->unsent(), 0U);

  attempt.exchange->resume();
  loop_.runUntil([&] { return server->unsent() == 0; });
  attempt.exchange->pause();
  server->close();
  loop_.settle();
  EXPECT_FALSE(attempt.ended || attempt.failure);
  attempt.exchange->resume();
  EXPECT_TRUE(attempt.succeeds());
  EXPECT_TRUE(attempt.body == body);
}

TEST_F(ExchangeTest, TimesOutWithoutAFirstByte) {
  origin_.timeouts.first_byte = 1ms;
  Attempt& attempt = start();
  ASSERT_EQ(attempt.failsAs(), Failure::Kind::TimedOut);
  EXPECT_TRUE(attempt.failure->cause.starts_with("no answer in "));
  accepted(0).awaitClose();
}

TEST_F(ExchangeTest, TheIdleTimeoutStartsWithTheBodyAndNotTheHead) {
  origin_.timeouts.idle = 1ms;
  Attempt& prefilling = start();
  reply(0, kStreamHead);
  loop_.runUntil([&] { return prefilling.status == 200; });
  Attempt& silent = start();
  reply(1, kStreamHead + "1\r\na\r\n");
  ASSERT_EQ(silent.failsAs(), Failure::Kind::TimedOut);
  EXPECT_TRUE(silent.failure->cause.starts_with("silent for "));
  EXPECT_FALSE(prefilling.failure);
}

TEST_F(ExchangeTest, TheIdleTimeoutCountsFromTheLastBytes) {
  origin_.timeouts.idle = 20ms;
  Attempt& attempt = start();
  const MonoTime began = monoNow();
  Peer& server = reply(0, kStreamHead + "1\r\na\r\n");
  MonoTime last_heard = began;
  for (size_t sent = 1; !attempt.failure && last_heard < began + 2 * origin_.timeouts.idle;
       ++sent) {
    const MonoTime sending = monoNow();
    server->write("1\r\na\r\n");
    loop_.runUntil([&] { return attempt.body.size() > sent || attempt.failure; });
    last_heard = attempt.body.size() > sent ? sending : last_heard;
  }
  ASSERT_EQ(attempt.failsAs(), Failure::Kind::TimedOut);
  EXPECT_GE(monoNow() - last_heard, origin_.timeouts.idle);
}

TEST_F(ExchangeTest, FetchGathersAResponseUpToItsLimit) {
  size_t index = 0;
  for (const size_t size : {Fetch::kMaxBodyBytes, Fetch::kMaxBodyBytes + 1}) {
    std::optional<Result<Response, Failure>> result;
    std::optional<Fetch> fetch;
    fetch.emplace(pool(), smallRequest(), [&](Result<Response, Failure> given) {
      fetch.reset();
      result = std::move(given);
      loop_.wake();
    });
    reply(index++, "HTTP/1.0 200 OK\r\nContent-Length: " + std::to_string(size) + "\r\n\r\n" +
                       std::string(size, 'x'));
    loop_.runUntil([&] { return result.has_value(); });
    ASSERT_EQ(result->has_value(), size == Fetch::kMaxBodyBytes);
    EXPECT_TRUE(*result ? result->value().body.size() == size
                        : result->error().kind == Failure::Kind::Truncated);
  }
}

} // namespace
} // namespace warmgate::http
