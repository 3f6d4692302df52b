#pragma once

#include <cstdlib>
#include <functional>
#include <iostream>
#include <string>

#include "gateway/net/connection.h"
#include "gateway/net/event_loop.h"
#include "gateway/net/socket.h"

// Tests run both ends of a connection on one loop, in the test's own thread.
namespace warmgate::test {

class TestLoop : public net::EventLoop {
public:
  TestLoop() : EventLoop(Timers::Precise) { deadline_.runAfter(std::chrono::seconds(60)); }

  // Whatever changes the outcome of `done` must call `wake`.
  void runUntil(const std::function<bool()>& done) {
    while (!done()) {
      run();
    }
  }
  void wake() { stop(); }

  // Runs enough turns for all that can happen without a timer, to show that something does not.
  void settle() {
    for (int turn = 0; turn < 1000; ++turn) {
      wake();
      run();
    }
  }

private:
  net::Event deadline_{*this, [](short) {
                         std::cerr << "what the test waits for did not happen\n";
                         std::abort();
                       }};
};

// The other end of a connection, which sends exact bytes and records what it gets.
class Peer final : private net::Connection::Handler {
public:
  Peer(TestLoop& loop, net::Fd socket, net::Connection::Origin origin)
      : loop_(loop), fd_(socket.get()), connection_(loop, std::move(socket), origin, *this) {}

  net::Connection* operator->() { return &connection_; }

  void await(std::string_view ending) {
    loop_.runUntil([&] { return received.ends_with(ending); });
  }
  void awaitClose() {
    loop_.runUntil([&] { return closed; });
  }
  void pause() { connection_.pauseReading(net::Connection::Hangup::AfterData); }
  void reset() {
    const linger at_once{.l_onoff = 1, .l_linger = 0};
    setsockopt(fd_, SOL_SOCKET, SO_LINGER, &at_once, sizeof at_once);
    connection_.close();
  }

  std::string received;
  bool closed = false;

private:
  void onData(std::string_view bytes) override {
    received += bytes;
    loop_.wake();
  }
  void onDrained() override { loop_.wake(); }
  void onClosed(const std::string& /*failure*/) override {
    closed = true;
    loop_.wake();
  }

  TestLoop& loop_;
  int fd_;
  net::Connection connection_;
};

// More than a loopback connection's buffers hold, in a pattern that shows a misplaced piece.
inline std::string largeBody() {
  std::string pattern;
  for (int i = 0; i < 10'007; ++i) {
    pattern += std::to_string(i);
  }
  std::string body;
  while (body.size() < 32 * kMiB) {
    body += pattern;
  }
  return body;
}

} // namespace warmgate::test
