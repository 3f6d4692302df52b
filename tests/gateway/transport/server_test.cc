#include <deque>
#include <optional>

#include <gtest/gtest.h>

#include "gateway/http/server/server.h"
#include "gateway/net/listener.h"
#include "tests/gateway/transport/loopback.h"

namespace warmgate::http {
namespace {

using namespace std::chrono_literals;
using test::Peer;

const std::string kGetRoot = "GET / HTTP/1.1\r\nHost: h\r\n\r\n";
const std::string kOkReply = "HTTP/1.1 200 OK\r\ncontent-length: 2\r\n\r\nok";
const std::string kLastOk = "HTTP/1.1 200 OK\r\ncontent-length: 2\r\nconnection: close\r\n\r\nok";
const std::string kChunkedHead = "HTTP/1.1 200 OK\r\ntransfer-encoding: chunked\r\n\r\n";

std::string post(size_t length, const std::string& fields = "") {
  return "POST / HTTP/1.1\r\nHost: h\r\nContent-Length: " + std::to_string(length) + "\r\n" +
         fields + "\r\n";
}

// What one request's handler has been told.
struct Call {
  ServerStream* stream = nullptr;
  std::string target;
  std::string body;
  bool ended = false;
  std::optional<Interruption> interruption;
  int writable = 0;
  size_t window_bytes = 0; // Of the body, that came through the handler's window.

  void answer() const { stream->respond(200, {}, "ok"); }
};

class ServerTest : public testing::Test {
protected:
  class Recorder final : public RequestHandler {
  public:
    Recorder(ServerTest& test, Call& call) : test_(test), call_(call) {}

  private:
    void onHead(RequestHead head) override {
      call_.target = head.target;
      test_.on_head_(call_);
      test_.loop_.wake();
    }
    std::span<char> bodyWindow() override { return window_; }
    void onBody(std::string_view bytes) override {
      call_.body += bytes;
      call_.window_bytes += bytes.data() == window_.data() ? bytes.size() : 0;
      test_.loop_.wake();
    }
    void onEnd() override {
      window_.assign(window_.size(), '#'); // The buffer is the handler's to reuse.
      call_.ended = true;
      test_.loop_.wake();
    }
    void onRejected(const ProtocolError& error) override {
      call_.stream->respond(error.status, {}, error.cause);
    }
    void onWritable() override {
      ++call_.writable;
      test_.loop_.wake();
    }
    void onInterrupted(Interruption cause) override {
      call_.interruption = cause;
      call_.answer();
      test_.loop_.wake();
    }

    ServerTest& test_;
    Call& call_;
    std::string window_ = std::string(64 * kKiB, '#');
  };

  Peer& connect() {
    if (!server_) {
      const auto factory = [this](ServerStream& stream, MonoTime) {
        calls_.push_back({.stream = &stream});
        return std::make_unique<Recorder>(*this, calls_.back());
      };
      server_.emplace(loop_, factory);
      listener_ = net::Listener::open(loop_, {"127.0.0.1", 0}, [this](net::Fd socket) {
                    server_->adopt(std::move(socket), {.limits = limits_});
                  }).value();
    }
    auto socket = net::startConnect(net::resolve(listener_->address())->front());
    return clients_.emplace_back(loop_, std::move(socket.value()),
                                 net::Connection::Origin::Connecting);
  }

  Peer& send(const std::string& bytes) {
    Peer& client = connect();
    client->write(bytes);
    return client;
  }

  Call& begun(size_t index) {
    loop_.runUntil([&] { return calls_.size() > index; });
    return calls_[index];
  }

  Call& ended(size_t index) {
    loop_.runUntil([&] { return calls_.size() > index && calls_[index].ended; });
    return calls_[index];
  }

  Interruption interruption(size_t index) {
    loop_.runUntil([&] { return calls_.size() > index && calls_[index].interruption; });
    return calls_[index].interruption.value();
  }

  void pauseAtHead() {
    on_head_ = [](Call& call) { call.stream->pauseReceiving(); };
  }

  test::TestLoop loop_;
  ServerLimits limits_{.sender = 1h, .reader = 1h, .idle = 1h, .linger = 1h};
  std::function<void(Call&)> on_head_ = [](Call&) {};
  std::deque<Call> calls_;
  std::optional<Server> server_;
  std::unique_ptr<net::Listener> listener_;
  std::deque<Peer> clients_;
};

TEST_F(ServerTest, ServesPipelinedRequestsOneAtATime) {
  Peer& client = send(post(2) + "hi" + kGetRoot);
  EXPECT_EQ(ended(0).body, "hi");
  loop_.settle();
  EXPECT_EQ(calls_.size(), 1U);
  calls_[0].answer();
  ended(1).answer();
  client.await(kOkReply + kOkReply);
  EXPECT_FALSE(client.closed);
}

TEST_F(ServerTest, ResumesAPipelineThatOutgrewItsBuffer) {
  const std::string body = test::largeBody();
  Peer& client = send(kGetRoot + post(body.size()) + body);
  ended(0);
  loop_.settle();
  EXPECT_GT(client->unsent(), 0U);
  calls_[0].answer();
  EXPECT_TRUE(ended(1).body == body);
}

TEST_F(ServerTest, ReadsOnlyTheBodyIntoTheHandlersWindow) {
  Peer& client = send(post(5));
  begun(0);
  client->write("hello" + kGetRoot);
  EXPECT_EQ(ended(0).window_bytes, 5U);
  calls_[0].answer();
  loop_.runUntil([&] { return calls_.size() == 2 || client.closed; });
  EXPECT_EQ(calls_.at(1).target, "/");
}

TEST_F(ServerTest, SendsEachPieceOfAStreamAtOnce) {
  Peer& client = send(kGetRoot);
  ServerStream& stream = *ended(0).stream;
  stream.sendHead(200, {}, std::nullopt);
  stream.sendData("0123456789");
  stream.sendData("");
  client.await("9\r\n");
  stream.sendEnd();
  client.await("0\r\n\r\n");
  EXPECT_EQ(client.received, kChunkedHead + "a\r\n0123456789\r\n0\r\n\r\n");
}

TEST_F(ServerTest, AbortLeavesTheStreamUnterminated) {
  Peer& client = send(kGetRoot);
  ServerStream& stream = *ended(0).stream;
  stream.sendHead(200, {}, std::nullopt);
  stream.sendData("x");
  stream.abort();
  client.awaitClose();
  EXPECT_EQ(client.received, kChunkedHead + "1\r\nx\r\n");
}

TEST_F(ServerTest, EndsAStreamByClosingForHttp10) {
  Peer& client = send("GET / HTTP/1.0\r\nConnection: keep-alive\r\n\r\n");
  ServerStream& stream = *ended(0).stream;
  stream.sendHead(200, {}, std::nullopt);
  stream.sendData("x");
  stream.sendEnd();
  client.awaitClose();
  EXPECT_EQ(client.received, "HTTP/1.1 200 OK\r\nconnection: close\r\n\r\nx");
}

TEST_F(ServerTest, AnswersHeadWithoutABody) {
  on_head_ = [](Call& call) { call.answer(); };
  Peer& client = send("HEAD / HTTP/1.1\r\nHost: h\r\n\r\n" + kGetRoot);
  client.await("\r\n\r\n" + kOkReply);
  EXPECT_EQ(client.received, "HTTP/1.1 200 OK\r\ncontent-length: 2\r\n\r\n" + kOkReply);
}

TEST_F(ServerTest, RefusesMalformedRequestsAndCloses) {
  for (const char* request :
       {"not http\r\n\r\n",
        "POST / HTTP/1.1\r\nHost: h\r\nTransfer-Encoding: chunked\r\n\r\nzz\r\n"}) {
    Peer& client = send(request + kGetRoot);
    client.awaitClose();
    EXPECT_TRUE(client.received.starts_with("HTTP/1.1 400 ")) << client.received;
  }
  EXPECT_EQ(calls_.size(), 2U);
}

TEST_F(ServerTest, InvitesTheBodyOnlyOnceItIsWanted) {
  pauseAtHead();
  Peer& client = send(post(2, "Expect: 100-Continue\r\n"));
  begun(0);
  loop_.settle();
  EXPECT_EQ(client.received, "");
  calls_[0].stream->resumeReceiving();
  client.await("\r\n\r\n");
  client->write("hi");
  ended(0).answer();
  client.await(kOkReply);
  EXPECT_EQ(client.received, "HTTP/1.1 100 Continue\r\n\r\n" + kOkReply);
}

TEST_F(ServerTest, DoesNotInviteTheBodyOnceTheResponseHasBegun) {
  on_head_ = [](Call& call) { call.stream->sendHead(200, {}, 2); };
  Peer& client = send(post(2, "Expect: 100-continue\r\n"));
  begun(0).stream->sendData("ok");
  calls_[0].stream->sendEnd();
  client.awaitClose();
  EXPECT_EQ(client.received, kLastOk);
}

TEST_F(ServerTest, APauseHoldsTheSenderBack) {
  pauseAtHead();
  const std::string body = test::largeBody();
  Peer& client = send(post(body.size()) + body);
  begun(0);
  loop_.settle();
  EXPECT_EQ(calls_[0].body.size(), 0U);
  EXPECT_GT(client->unsent(), 0U);
  calls_[0].stream->resumeReceiving();
  EXPECT_TRUE(ended(0).body == body);
}

TEST_F(ServerTest, ResumingDeliversABodyThatHadAlreadyArrived) {
  pauseAtHead();
  send(post(2) + "hi");
  EXPECT_FALSE(begun(0).ended);
  calls_[0].stream->resumeReceiving();
  EXPECT_EQ(ended(0).body, "hi");
}

TEST_F(ServerTest, ReportsASlowReaderAndItsRecovery) {
  const std::string body = test::largeBody();
  Peer& client = send(kGetRoot);
  client.pause();
  ServerStream& stream = *ended(0).stream;
  stream.sendHead(200, {}, body.size());
  stream.sendData(body);
  loop_.settle();
  EXPECT_TRUE(stream.congested());
  EXPECT_EQ(calls_[0].writable, 0);
  client->resumeReading();
  loop_.runUntil([&] { return calls_[0].writable > 0 && client.received.size() > body.size(); });
  EXPECT_FALSE(stream.congested());
  client.await(body);
}

TEST_F(ServerTest, AnEarlyResponseSurvivesTheRestOfTheUpload) {
  on_head_ = [](Call& call) { call.answer(); };
  const std::string body = test::largeBody();
  Peer& client = send(post(body.size()) + body);
  client.pause(); // As a client does that reads only once it has sent everything.
  loop_.runUntil([&] { return client->unsent() == 0; });
  client->resumeReading();
  client.awaitClose();
  EXPECT_EQ(client.received, kLastOk);
  EXPECT_EQ(calls_.at(0).body.size(), 0U);
}

TEST_F(ServerTest, NoticesAClientThatLeavesWhileWaiting) {
  Peer& client = send(kGetRoot);
  ended(0);
  client->close();
  EXPECT_EQ(interruption(0), Interruption::ClientLeft);
}

TEST_F(ServerTest, NoticesACloseOrAResetWhilePaused) {
  pauseAtHead();
  for (const size_t index : {0, 1}) {
    Peer& client = send(post(100));
    begun(index);
    client->write("unread");
    loop_.settle();
    EXPECT_FALSE(calls_[index].interruption);
    index == 0 ? client->close() : client.reset();
    EXPECT_EQ(interruption(index), Interruption::ClientLeft);
    EXPECT_EQ(calls_[index].body, "");
  }
}

TEST_F(ServerTest, DrainWaitsForResponsesAndForClientsToLeave) {
  Peer& streaming = send(kGetRoot);
  ended(0).stream->sendHead(200, {}, std::nullopt);
  Peer& waiting = send(kGetRoot);
  ended(1);
  int quiet = 0;
  server_->drain([&] {
    ++quiet;
    loop_.wake();
  });
  calls_[1].answer();
  waiting.awaitClose();
  EXPECT_EQ(waiting.received, kLastOk);
  EXPECT_EQ(quiet, 0);
  calls_[0].stream->sendEnd();
  streaming.await(kChunkedHead + "0\r\n\r\n");
  // Its head had promised that the connection would stay open.
  EXPECT_EQ(quiet, 0);
  streaming->close();
  loop_.runUntil([&] { return quiet == 1; });
}

TEST_F(ServerTest, CloseAllStillSendsLastWords) {
  Peer& answered = send(kGetRoot);
  ended(0);
  Peer& waiting = send(kGetRoot);
  ended(1);
  calls_[0].answer();
  server_->closeAll();
  EXPECT_EQ(calls_[1].interruption, Interruption::ServerStopping);
  answered.awaitClose();
  waiting.awaitClose();
  EXPECT_EQ(answered.received, kOkReply);
  EXPECT_EQ(waiting.received, kLastOk);
}

TEST_F(ServerTest, ClosesAnIdleConnection) {
  limits_.idle = 1ms;
  Peer& client = connect();
  client.awaitClose();
  EXPECT_EQ(client.received, "");
}

TEST_F(ServerTest, GivesUpOnAStalledHeadOrBodyButNotOnItsOwnDelays) {
  limits_.sender = 200ms;
  send(kGetRoot);
  ended(0);
  pauseAtHead();
  send(post(2));
  begun(1);
  Peer& half_a_head = send("GET / HT");
  half_a_head.awaitClose();
  EXPECT_TRUE(half_a_head.received.starts_with("HTTP/1.1 408 "));
  EXPECT_FALSE(calls_[0].interruption);
  EXPECT_FALSE(calls_[1].interruption);
  EXPECT_EQ(clients_[0].received + clients_[1].received, "");
  calls_[1].stream->resumeReceiving();
  clients_[1].awaitClose();
  EXPECT_TRUE(clients_[1].received.starts_with("HTTP/1.1 408 "));
}

} // namespace
} // namespace warmgate::http
