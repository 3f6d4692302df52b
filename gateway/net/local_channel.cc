#include "gateway/net/local_channel.h"

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstddef>
#include <cstring>

#include <sys/socket.h>
#include <sys/un.h>

namespace warmgate::net {
namespace {

constexpr size_t kMostDescriptors = 4;
constexpr uint32_t kLongestMessage = 512 * kMiB;

struct LocalAddress {
  explicit LocalAddress(std::string_view text)
      : length(static_cast<socklen_t>(offsetof(sockaddr_un, sun_path) +
                                      text.copy(address.sun_path, sizeof address.sun_path))) {
    address.sun_path[0] = text.starts_with('@') ? '\0' : address.sun_path[0];
  }
  const sockaddr* get() const { return reinterpret_cast<const sockaddr*>(&address); }

  sockaddr_un address{.sun_family = AF_UNIX};
  socklen_t length;
};

// A message's length, with room for the descriptors that travel beside it.
struct Header {
  uint32_t length = 0;
  iovec part{&length, sizeof length};
  alignas(cmsghdr) std::array<char, CMSG_SPACE(kMostDescriptors * sizeof(int))> control{};
  msghdr message{.msg_iov = &part,
                 .msg_iovlen = 1,
                 .msg_control = control.data(),
                 .msg_controllen = control.size()};
};

} // namespace

Result<Fd, int> LocalChannel::listen(std::string_view name) {
  const LocalAddress address("@" + std::string(name));
  Fd socket(::socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
  if (!socket || bind(socket.get(), address.get(), address.length) != 0 ||
      ::listen(socket.get(), SOMAXCONN) != 0) {
    return fail(errno);
  }
  return socket;
}

Result<LocalChannel, int> LocalChannel::accept(const Fd& listener) {
  Fd socket(accept4(listener.get(), nullptr, nullptr, SOCK_CLOEXEC));
  if (!socket) {
    return fail(errno);
  }
  return LocalChannel(std::move(socket));
}

Result<LocalChannel, int> LocalChannel::connect(std::string_view name) {
  const LocalAddress address("@" + std::string(name));
  Fd socket(::socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0));
  if (!socket || ::connect(socket.get(), address.get(), address.length) != 0) {
    return fail(errno);
  }
  return LocalChannel(std::move(socket));
}

LocalChannel::Peer LocalChannel::peer() const {
  ucred credentials{.uid = static_cast<uid_t>(-1)};
  socklen_t length = sizeof credentials;
  getsockopt(socket_.get(), SOL_SOCKET, SO_PEERCRED, &credentials, &length);
  return {credentials.pid, credentials.uid};
}

void LocalChannel::setTimeout(Duration timeout) const {
  constexpr int64_t kMicrosInSecond = 1'000'000;
  const timeval time{timeout.count() / kMicrosInSecond, timeout.count() % kMicrosInSecond};
  for (const int option : {SO_RCVTIMEO, SO_SNDTIMEO}) {
    setsockopt(socket_.get(), SOL_SOCKET, option, &time, sizeof time);
  }
}

bool LocalChannel::send(std::string_view message, const std::vector<int>& descriptors) const {
  Header header{static_cast<uint32_t>(message.size())};
  const size_t bytes = descriptors.size() * sizeof(int);
  cmsghdr* rights = CMSG_FIRSTHDR(&header.message);
  *rights = {.cmsg_len = CMSG_LEN(bytes), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS};
  std::ranges::copy(descriptors, reinterpret_cast<int*>(CMSG_DATA(rights)));
  header.message.msg_controllen = descriptors.empty() ? 0 : CMSG_SPACE(bytes);
  if (TEMP_FAILURE_RETRY(sendmsg(socket_.get(), &header.message, MSG_NOSIGNAL)) !=
      sizeof header.length) {
    return false;
  }
  while (!message.empty()) {
    const ssize_t sent =
        TEMP_FAILURE_RETRY(::send(socket_.get(), message.data(), message.size(), MSG_NOSIGNAL));
    if (sent <= 0) {
      return false;
    }
    message.remove_prefix(sent);
  }
  return true;
}

std::optional<std::string> LocalChannel::receive(std::vector<Fd>* descriptors) const {
  Header header;
  if (TEMP_FAILURE_RETRY(recvmsg(socket_.get(), &header.message, MSG_WAITALL | MSG_CMSG_CLOEXEC)) !=
      sizeof header.length) {
    return std::nullopt;
  }
  if (cmsghdr* rights = CMSG_FIRSTHDR(&header.message)) {
    const auto* first = reinterpret_cast<const int*>(CMSG_DATA(rights));
    std::vector<Fd> received(first, first + (rights->cmsg_len - CMSG_LEN(0)) / sizeof(int));
    if (descriptors != nullptr) {
      *descriptors = std::move(received);
    }
  }
  if (header.length > kLongestMessage) {
    return std::nullopt;
  }
  std::string message(header.length, '\0');
  for (size_t filled = 0; filled < message.size();) {
    const ssize_t got =
        TEMP_FAILURE_RETRY(recv(socket_.get(), &message[filled], message.size() - filled, 0));
    if (got <= 0) {
      return std::nullopt;
    }
    filled += got;
  }
  return message;
}

void sendLocalDatagram(std::string_view address, std::string_view message) {
  const LocalAddress to(address);
  const Fd socket(::socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0));
  sendto(socket.get(), message.data(), message.size(), MSG_NOSIGNAL, to.get(), to.length);
}

} // namespace warmgate::net
