#include "gateway/net/zmq_socket.h"

#include <array>

#include <event2/event.h>
#include <fmt/core.h>
#include <zmq.h>

namespace warmgate::net {
namespace {

constexpr int kMaxSockets = 16'384;
constexpr int64_t kMaxFrameBytes = 16 * kMiB;
constexpr size_t kMaxFrames = 8;
constexpr int kMessagesInTurn = 64;
constexpr int kQueuedToSend = 16'384;
constexpr int kQueuedToReceive = 256;
constexpr int kIdleSecondsBeforeProbe = 30;

// It is never ended, since that would wait for every socket.
void* context() {
  static void* const shared = [] {
    void* made = zmq_ctx_new();
    zmq_ctx_set(made, ZMQ_MAX_SOCKETS, kMaxSockets);
    return made;
  }();
  return shared;
}

void* open(ZmqSocket::Kind kind) {
  constexpr std::array kTypes{ZMQ_PUB, ZMQ_SUB, ZMQ_ROUTER, ZMQ_DEALER};
  void* socket = zmq_socket(context(), kTypes[static_cast<size_t>(kind)]);
  const auto set = [socket](int option, auto value) {
    zmq_setsockopt(socket, option, &value, sizeof value);
  };
  set(ZMQ_LINGER, 0);
  set(ZMQ_MAXMSGSIZE, kMaxFrameBytes);
  set(ZMQ_SNDHWM, kQueuedToSend);
  set(ZMQ_RCVHWM, kQueuedToReceive);
  // A subscriber never writes, and would not notice that its peer's machine has gone.
  set(ZMQ_TCP_KEEPALIVE, 1);
  set(ZMQ_TCP_KEEPALIVE_IDLE, kIdleSecondsBeforeProbe);
  if (kind == ZmqSocket::Kind::Subscriber) {
    zmq_setsockopt(socket, ZMQ_SUBSCRIBE, "", 0);
  }
  return socket;
}

} // namespace

ZmqSocket::ZmqSocket(EventLoop& loop, Kind kind, OnMessage on_message)
    : socket_(open(kind), zmq_close), on_message_(std::move(on_message)),
      readable_(loop, [this](short) { drain(); }), again_(loop, [this](short) { drain(); }) {}

Result<void> ZmqSocket::attach(int (*how)(void*, const char*), const config::HostPort& address) {
  if (!socket_) {
    return fail("there is no room for another ZeroMQ socket");
  }
  const int is_ipv6 = address.host.find(':') != std::string::npos ? 1 : 0;
  zmq_setsockopt(socket_.get(), ZMQ_IPV6, &is_ipv6, sizeof is_ipv6);
  int fd = -1;
  size_t size = sizeof fd;
  if (how(socket_.get(), ("tcp://" + address.text()).c_str()) != 0 ||
      zmq_getsockopt(socket_.get(), ZMQ_FD, &fd, &size) != 0) {
    return fail(fmt::format("cannot use {}: {}", address.text(), zmq_strerror(zmq_errno())));
  }
  if (on_message_) {
    readable_.watch(fd, EV_READ);
    again_.runSoon();
  }
  return {};
}

Result<void> ZmqSocket::connect(const config::HostPort& address) {
  return attach(zmq_connect, address);
}

Result<uint16_t> ZmqSocket::bind(const config::HostPort& address) {
  return attach(zmq_bind, address).map([this] {
    std::array<char, 256> text{};
    size_t size = text.size();
    zmq_getsockopt(socket_.get(), ZMQ_LAST_ENDPOINT, text.data(), &size);
    const std::string bound = text.data();
    return static_cast<uint16_t>(std::stoi(bound.substr(bound.rfind(':') + 1)));
  });
}

void ZmqSocket::send(std::initializer_list<std::string_view> frames) {
  for (const std::string_view& frame : frames) {
    const int more = &frame != std::prev(frames.end()) ? ZMQ_SNDMORE : 0;
    if (zmq_send(socket_.get(), frame.data(), frame.size(), ZMQ_DONTWAIT | more) < 0) {
      break;
    }
  }
  if (on_message_) {
    again_.runSoon(); // Sending can clear the edge that signals a new message.
  }
}

void ZmqSocket::setPaused(bool paused) {
  paused_ = paused;
  again_.runSoon();
}

// ZeroMQ's descriptor is edge-triggered, so each turn must drain the socket or schedule another
// turn.
void ZmqSocket::drain() {
  for (int taken = 0; taken < kMessagesInTurn; ++taken) {
    if (paused_) {
      int events = 0;
      size_t size = sizeof events;
      zmq_getsockopt(socket_.get(), ZMQ_EVENTS, &events, &size); // This clears the edge.
      return;
    }
    Frames frames;
    if (!receive(frames)) {
      return;
    }
    on_message_(std::move(frames));
  }
  again_.runAfter(Duration::zero());
}

bool ZmqSocket::receive(Frames& frames) {
  zmq_msg_t part;
  zmq_msg_init(&part);
  for (bool more = true; more && zmq_msg_recv(&part, socket_.get(), ZMQ_DONTWAIT) >= 0;) {
    more = zmq_msg_more(&part) != 0;
    if (frames.size() < kMaxFrames) {
      frames.emplace_back(static_cast<const char*>(zmq_msg_data(&part)), zmq_msg_size(&part));
    }
  }
  zmq_msg_close(&part);
  return !frames.empty();
}

} // namespace warmgate::net
