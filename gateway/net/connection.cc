#include "gateway/net/connection.h"

#include <array>
#include <cerrno>

#include <event2/event.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

#include "gateway/net/socket.h"
#include "gateway/net/tls/tls_session.h"

namespace warmgate::net {

// A large body moves in slices, so that the loop's other connections get their turns.
constexpr int kReadsInOneTurn = 4;
constexpr size_t kLargestRead = 512 * kKiB;
constexpr size_t kSentInOneTurn = 2 * kMiB;

// Bytes are encrypted only as the socket takes them, so a large body is not held twice.
struct Connection::Tls {
  static constexpr size_t kBatchBytes = 4 * TlsSession::kMaxRecordBytes;
  static constexpr size_t kMaxWireBytes = 2 * kMiB;

  Tls(const TlsContext& context, const TlsServer& server) : session(context, server, wire) {}

  SendQueue wire;
  TlsSession session;
};

Connection::Connection(EventLoop& loop, Fd socket, Origin origin, Handler& handler)
    : loop_(loop), socket_(std::move(socket)), handler_(&handler),
      ready_(loop, [this](short what) { onReady(what); }),
      send_soon_(loop, [this](short) { send(); }), connecting_(origin == Origin::Connecting) {
  updateInterest();
}

Connection::~Connection() = default;

void Connection::startTls(const TlsContext& context, const TlsServer& server) {
  tls_ = std::make_unique<Tls>(context, server);
  flush();
}

bool Connection::choseHttp2() const {
  return tls_ && tls_->session.choseHttp2();
}

config::HostPort Connection::peer() const {
  return peerAddress(socket_);
}

size_t Connection::unsent() const {
  return queue_.size() + (tls_ ? tls_->wire.size() : 0);
}

size_t Connection::unacknowledged() const {
  int bytes = 0;
  return ioctl(socket_.get(), TIOCOUTQ, &bytes) == 0 ? bytes : 0;
}

void Connection::write(std::string_view bytes) {
  write(bytes, nullptr);
}

void Connection::write(std::string_view bytes, std::shared_ptr<const void> owner) {
  if (!socket_ || send_failed_) {
    return;
  }
  if (queue_.empty() && !connecting_) {
    send_soon_.runSoon();
  }
  if (owner) {
    queue_.borrow(bytes, std::move(owner));
  } else {
    queue_.copy(bytes);
  }
}

void Connection::flush() {
  if (!socket_) {
    return;
  }
  const size_t before = unsent();
  if ((tls_ ? sendEncrypted() : queue_.sendTo(socket_, kSentInOneTurn)) != 0) {
    // The peer may have answered before it closed. Reading finds that, and then the failure.
    send_failed_ = true;
    dropUnsent();
  }
  socket_full_ = !(tls_ ? tls_->wire : queue_).empty();
  watchForStall(unsent() < before);
  if (unsent() > 0 && unsent() + kSentInOneTurn <= before) {
    send_soon_.runAfter(Duration::zero());
  }
  updateInterest();
}

int Connection::sendEncrypted() {
  std::array<char, TlsSession::kMaxRecordBytes> record; // NOLINT(*-member-init): filled below
  for (const size_t before = queue_.size(); before - queue_.size() < kSentInOneTurn;) {
    while (tls_->session.established() && !queue_.empty() && tls_->wire.size() < Tls::kBatchBytes) {
      tls_->session.send(queue_.takeInto(record));
    }
    if (tls_->wire.empty()) {
      return 0;
    }
    if (const int error = tls_->wire.sendTo(socket_); error != 0 || !tls_->wire.empty()) {
      return error;
    }
  }
  return 0;
}

void Connection::dropUnsent() {
  queue_.clear();
  if (tls_) {
    tls_->wire.clear();
  }
}

void Connection::watchForStall(bool progressed) {
  if (!socket_full_ || !stall_timeout_) {
    stall_timer_.reset();
    return;
  }
  if (!stall_timer_) {
    progressed = true;
    stall_timer_ = std::make_unique<Event>(loop_, [this](short) {
      stalled_ = true;
      closeAndReport("it stopped reading");
    });
  }
  if (progressed) {
    stall_timer_->runAfter(*stall_timeout_);
  }
}

void Connection::pauseReading(Hangup hangup) {
  paused_ = true;
  hangup_ = hangup;
  updateInterest();
}

void Connection::resumeReading() {
  paused_ = false;
  updateInterest();
}

void Connection::shutdownWrites() {
  if (tls_) {
    tls_->session.sayGoodbye();
    flush();
  }
  shutdown(socket_.get(), SHUT_WR);
}

void Connection::close() {
  ready_.cancel();
  send_soon_.cancel();
  if (stall_timer_) {
    stall_timer_->cancel();
  }
  dropUnsent();
  socket_.close();
}

void Connection::onReady(short what) {
  if (connecting_) {
    finishConnecting();
    return;
  }
  if ((what & EV_WRITE) != 0) {
    send();
  }
  if (!socket_ || (what & (EV_READ | EV_CLOSED)) == 0) {
    return;
  }
  if (paused_) {
    checkHangup();
    return;
  }
  // A body that has arrived is read to its end while its start is still in the CPU's cache.
  const auto awaits_more = [this] {
    return socket_ && !paused_ && !handler_->readWindow().empty();
  };
  for (int reads = 1; receive() && reads < kReadsInOneTurn && awaits_more(); ++reads) {
  }
}

void Connection::finishConnecting() {
  int error = 0;
  socklen_t length = sizeof error;
  getsockopt(socket_.get(), SOL_SOCKET, SO_ERROR, &error, &length);
  if (error != 0) {
    closeAndReport(describeError(error));
    return;
  }
  connecting_ = false;
  flush();
  handler_->onConnected();
}

void Connection::send() {
  flush();
  if (unsent() == 0 && !send_failed_) {
    handler_->onDrained();
  }
}

bool Connection::receive() {
  std::span<char> window = tls_ ? std::span<char>() : handler_->readWindow();
  if (window.empty()) {
    window = loop_.scratch();
  }
  window = window.first(std::min(window.size(), kLargestRead));
  const ssize_t count = recv(socket_.get(), window.data(), window.size(), 0);
  if (count > 0 && tls_) {
    decrypt({window.data(), static_cast<size_t>(count)});
  } else if (count > 0) {
    handler_->onData({window.data(), static_cast<size_t>(count)});
  } else if (count == 0) {
    // Many servers end TLS without saying so. HTTP's framing tells whether anything was cut.
    closeAndReport("");
  } else if (errno != EAGAIN && errno != EINTR) {
    closeAndReport(describeError(errno));
  }
  return count == static_cast<ssize_t>(window.size());
}

void Connection::decrypt(std::string_view bytes) {
  TlsSession& session = tls_->session;
  const bool was_established = session.established();
  const std::span<char> plain = loop_.plainScratch();
  const TlsSession::Received received = session.receive(bytes, plain);
  if (tls_->wire.size() > Tls::kMaxWireBytes) {
    closeAndReport("TLS: it asks for answers that it does not read");
    return;
  }
  if (!tls_->wire.empty() || !queue_.empty()) {
    send_soon_.runSoon();
  }
  if (session.established() && !was_established) {
    handler_->onSecured();
  }
  if (socket_ && received.plain_bytes > 0) {
    handler_->onData({plain.data(), received.plain_bytes});
  }
  if (socket_ && received.ended) {
    flush(); // An alert tells the peer why.
    closeAndReport(session.failure());
  }
}

void Connection::checkHangup() {
  // libevent reports a reset as mere readability.
  pollfd state{.fd = socket_.get(), .events = POLLRDHUP};
  if (hangup_ == Hangup::AtOnce && poll(&state, 1, 0) > 0) {
    closeAndReport("");
  }
}

void Connection::closeAndReport(const std::string& failure) {
  close();
  handler_->onClosed(failure);
}

void Connection::updateInterest() {
  // A paused socket stays readable, so only its edges are watched.
  int wanted = paused_ ? EV_READ | EV_CLOSED | EV_ET : EV_READ;
  if (connecting_ || socket_full_) {
    wanted |= EV_WRITE;
  }
  if (socket_ && wanted != interest_) {
    interest_ = static_cast<short>(wanted);
    ready_.watch(socket_.get(), interest_);
  }
}

} // namespace warmgate::net
