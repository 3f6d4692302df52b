#include "gateway/net/socket.h"

#include <array>
#include <cerrno>
#include <cstring>
#include <system_error>

#include <fmt/core.h>
#include <linux/filter.h>
#include <netdb.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/resource.h>

namespace warmgate::net {
namespace {

void enable(const Fd& socket, int level, int option) {
  const int on = 1;
  setsockopt(socket.get(), level, option, &on, sizeof on);
}

Fd openFor(const SocketAddress& address) {
  Fd socket(::socket(address.storage.ss_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
  if (socket) {
    enable(socket, IPPROTO_TCP, TCP_NODELAY); // Accepted sockets inherit it.
  }
  return socket;
}

const sockaddr* generic(const SocketAddress& address) {
  return reinterpret_cast<const sockaddr*>(&address.storage);
}

config::HostPort addressOf(const Fd& socket, int (*ask)(int, sockaddr*, socklen_t*)) {
  SocketAddress address{.length = sizeof(sockaddr_storage)};
  ask(socket.get(), reinterpret_cast<sockaddr*>(&address.storage), &address.length);
  return hostPortOf(address);
}

} // namespace

config::HostPort hostPortOf(const SocketAddress& address) {
  std::array<char, NI_MAXHOST> host{};
  getnameinfo(generic(address), address.length, host.data(), host.size(), nullptr, 0,
              NI_NUMERICHOST);
  // The port stands at the same place in both families.
  return {host.data(), ntohs(reinterpret_cast<const sockaddr_in*>(&address.storage)->sin_port)};
}

bool SocketAddress::operator==(const SocketAddress& other) const {
  return length == other.length && std::memcmp(&storage, &other.storage, length) == 0;
}

Result<std::vector<SocketAddress>> resolve(const config::HostPort& address) {
  addrinfo hints{};
  hints.ai_socktype = SOCK_STREAM;
  hints.ai_flags = AI_NUMERICSERV;
  addrinfo* found = nullptr;
  const int status =
      getaddrinfo(address.host.c_str(), std::to_string(address.port).c_str(), &hints, &found);
  if (status != 0) {
    return fail(fmt::format("cannot resolve {}: {}", address.host, gai_strerror(status)));
  }
  std::vector<SocketAddress> addresses;
  for (const addrinfo* entry = found; entry != nullptr; entry = entry->ai_next) {
    SocketAddress& added = addresses.emplace_back();
    std::memcpy(&added.storage, entry->ai_addr, entry->ai_addrlen);
    added.length = entry->ai_addrlen;
  }
  freeaddrinfo(found);
  return addresses;
}

Result<Fd, int> listenOn(const SocketAddress& address) {
  Fd socket = openFor(address);
  if (!socket) {
    return fail(errno);
  }
  enable(socket, SOL_SOCKET, SO_REUSEADDR);
  // Otherwise the system takes megabytes for a client, and a slow reader shows no progress for
  // minutes. Accepted sockets inherit it.
  constexpr int kMaxUnsentBytes = 256 * 1024;
  setsockopt(socket.get(), IPPROTO_TCP, TCP_NOTSENT_LOWAT, &kMaxUnsentBytes,
             sizeof kMaxUnsentBytes);
  if (bind(socket.get(), generic(address), address.length) != 0 ||
      listen(socket.get(), SOMAXCONN) != 0) {
    return fail(errno);
  }
  return socket;
}

Result<Fd, int> acceptFrom(const Fd& listener) {
  Fd socket(accept4(listener.get(), nullptr, nullptr, SOCK_NONBLOCK | SOCK_CLOEXEC));
  if (!socket) {
    return fail(errno);
  }
  return socket;
}

void ignoreHandshakes(const Fd& listener) {
  constexpr uint32_t kFlagsOffset = 13; // In the TCP header.
  constexpr uint32_t kSyn = 0x02;
  std::array<sock_filter, 4> drop_syn{{BPF_STMT(BPF_LD | BPF_B | BPF_ABS, kFlagsOffset),
                                       BPF_JUMP(BPF_JMP | BPF_JSET | BPF_K, kSyn, 0, 1),
                                       BPF_STMT(BPF_RET | BPF_K, 0),
                                       BPF_STMT(BPF_RET | BPF_K, UINT32_MAX)}};
  const sock_fprog program{drop_syn.size(), drop_syn.data()};
  setsockopt(listener.get(), SOL_SOCKET, SO_ATTACH_FILTER, &program, sizeof program);
}

Result<Fd, int> startConnect(const SocketAddress& address) {
  Fd socket = openFor(address);
  if (!socket ||
      (connect(socket.get(), generic(address), address.length) != 0 && errno != EINPROGRESS)) {
    return fail(errno);
  }
  return socket;
}

config::HostPort localAddress(const Fd& socket) {
  return addressOf(socket, getsockname);
}

config::HostPort peerAddress(const Fd& socket) {
  return addressOf(socket, getpeername);
}

bool isExhaustion(int error) {
  return error == EMFILE || error == ENFILE || error == ENOBUFS || error == ENOMEM;
}

std::string describeError(int error) {
  return std::generic_category().message(error);
}

void raiseFileLimit() {
  if (rlimit files{}; getrlimit(RLIMIT_NOFILE, &files) == 0) {
    files.rlim_cur = files.rlim_max;
    setrlimit(RLIMIT_NOFILE, &files);
  }
}

} // namespace warmgate::net
