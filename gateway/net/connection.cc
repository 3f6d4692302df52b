#include "gateway/net/connection.h"

#include <cerrno>

#include <event2/event.h>
#include <poll.h>
#include <sys/socket.h>

namespace warmgate::net {

Connection::Connection(EventLoop& loop, Fd socket, Origin origin, Handler& handler)
    : loop_(loop), socket_(std::move(socket)), handler_(handler),
      ready_(loop, [this](short what) { onReady(what); }),
      send_soon_(loop, [this](short) { send(); }), connecting_(origin == Origin::Connecting) {
  updateInterest();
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
  if (queue_.sendTo(socket_) != 0) {
    // The peer may have answered before it closed. Reading finds that, and then the failure.
    send_failed_ = true;
    queue_.clear();
  }
  socket_full_ = !queue_.empty();
  updateInterest();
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
  shutdown(socket_.get(), SHUT_WR);
}

void Connection::close() {
  ready_.cancel();
  send_soon_.cancel();
  queue_.clear();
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
  } else {
    receive();
  }
}

void Connection::finishConnecting() {
  int error = 0;
  socklen_t length = sizeof error;
  getsockopt(socket_.get(), SOL_SOCKET, SO_ERROR, &error, &length);
  if (error != 0) {
    closeAndReport(error);
    return;
  }
  connecting_ = false;
  flush();
  handler_.onConnected();
}

void Connection::send() {
  flush();
  if (queue_.empty() && !send_failed_) {
    handler_.onDrained();
  }
}

void Connection::receive() {
  std::span<char> window = handler_.readWindow();
  if (window.empty()) {
    window = loop_.scratch();
  }
  const ssize_t count = recv(socket_.get(), window.data(), window.size(), 0);
  if (count > 0) {
    handler_.onData({window.data(), static_cast<size_t>(count)});
  } else if (count == 0) {
    closeAndReport(0);
  } else if (errno != EAGAIN && errno != EINTR) {
    closeAndReport(errno);
  }
}

void Connection::checkHangup() {
  // libevent reports a reset as mere readability.
  pollfd state{.fd = socket_.get(), .events = POLLRDHUP};
  if (hangup_ == Hangup::AtOnce && poll(&state, 1, 0) > 0) {
    closeAndReport(0);
  }
}

void Connection::closeAndReport(int error) {
  close();
  handler_.onClosed(error);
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
