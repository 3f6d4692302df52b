#include "gateway/net/dns/dns_lookup.h"

#include <algorithm>
#include <cstring>
#include <limits>

#include <ares.h>
#include <event2/event.h>
#include <fmt/core.h>

namespace warmgate::net {
namespace {

constexpr int kQueryTimeoutMillis = 1000;
constexpr int kTries = 2;
constexpr size_t kFewAddresses = 64;
constexpr size_t kMaxAddresses = 4096; // More than a DNS message can hold.

DnsLookup::Answer answerOf(const ares_addrinfo& found, size_t most) {
  DnsLookup::Answer answer;
  int ttl = std::numeric_limits<int>::max();
  for (const auto* alias = found.cnames; alias != nullptr; alias = alias->next) {
    ttl = std::min(ttl, alias->ttl);
  }
  for (const auto* node = found.nodes; node != nullptr && answer.addresses.size() < most;
       node = node->ai_next) {
    SocketAddress& added = answer.addresses.emplace_back();
    std::memcpy(&added.storage, node->ai_addr, node->ai_addrlen);
    added.length = node->ai_addrlen;
    ttl = std::min(ttl, node->ai_ttl);
  }
  answer.ttl = std::chrono::seconds(ttl);
  return answer;
}

} // namespace

DnsLookup::DnsLookup(EventLoop& loop, const config::HostPort& name,
                     const std::vector<config::HostPort>& servers, Done done, Wanted wanted)
    : loop_(loop), host_(name.host), wanted_(wanted), done_(std::move(done)),
      timer_(loop, [this](short) {
        if (result_) {
          const Done tell = std::move(done_);
          tell(std::move(*result_));
        } else {
          process(ARES_SOCKET_BAD, ARES_SOCKET_BAD);
        }
      }) {
  if (const int status = open(servers); status != ARES_SUCCESS) {
    conclude(status, nullptr);
  } else {
    // Sorting opens a socket for each address.
    const int sorting = wanted == Wanted::All ? ARES_AI_NOSORT : 0;
    const ares_addrinfo_hints hints{.ai_flags = ARES_AI_NUMERICSERV | sorting,
                                    .ai_socktype = SOCK_STREAM};
    const auto on_result = [](void* self, int outcome, int /*timeouts*/, ares_addrinfo* found) {
      static_cast<DnsLookup*>(self)->conclude(outcome, found);
      ares_freeaddrinfo(found);
    };
    ares_getaddrinfo(channel_, host_.c_str(), std::to_string(name.port).c_str(), &hints, on_result,
                     this);
  }
  schedule();
}

DnsLookup::~DnsLookup() {
  if (channel_ != nullptr) {
    ares_destroy(channel_);
  }
}

int DnsLookup::open(const std::vector<config::HostPort>& servers) {
  static const int library = ares_library_init(ARES_LIB_INIT_ALL);
  ares_options options{};
  options.timeout = kQueryTimeoutMillis;
  options.tries = kTries;
  options.sock_state_cb_data = this;
  options.sock_state_cb = [](void* self, int fd, int readable, int writable) {
    static_cast<DnsLookup*>(self)->watch(fd, readable != 0, writable != 0);
  };
  const int status =
      library != ARES_SUCCESS
          ? library
          : ares_init_options(&channel_, &options,
                              ARES_OPT_TIMEOUTMS | ARES_OPT_TRIES | ARES_OPT_SOCK_STATE_CB);
  if (status != ARES_SUCCESS || servers.empty()) {
    return status;
  }
  std::string list;
  for (const config::HostPort& server : servers) {
    list += (list.empty() ? "" : ",") + server.text();
  }
  return ares_set_servers_ports_csv(channel_, list.c_str());
}

// An event is only cancelled here, since this may be its own callback.
void DnsLookup::watch(int fd, bool readable, bool writable) {
  std::unique_ptr<Event>& event = sockets_[fd];
  if (!event) {
    event = std::make_unique<Event>(loop_, [this, fd](short what) {
      process((what & EV_READ) != 0 ? fd : ARES_SOCKET_BAD,
              (what & EV_WRITE) != 0 ? fd : ARES_SOCKET_BAD);
    });
  }
  if (readable || writable) {
    event->watch(fd, static_cast<short>((readable ? EV_READ : 0) | (writable ? EV_WRITE : 0)));
  } else {
    event->cancel();
  }
}

void DnsLookup::process(int readable_fd, int writable_fd) {
  ares_process_fd(channel_, readable_fd, writable_fd);
  schedule();
}

void DnsLookup::conclude(int status, const ares_addrinfo* found) {
  if (status == ARES_SUCCESS && found->nodes != nullptr) {
    result_ = answerOf(*found, wanted_ == Wanted::All ? kMaxAddresses : kFewAddresses);
  } else {
    result_ = fail(fmt::format("cannot resolve {}: {}", host_,
                               ares_strerror(status == ARES_SUCCESS ? ARES_ENODATA : status)));
  }
}

void DnsLookup::schedule() {
  if (result_) {
    timer_.runSoon();
    return;
  }
  timeval longest{.tv_sec = 1};
  timeval room{};
  const timeval* wait = ares_timeout(channel_, &longest, &room);
  timer_.runAfter(std::chrono::seconds(wait->tv_sec) + Duration(wait->tv_usec));
}

} // namespace warmgate::net
