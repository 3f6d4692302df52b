#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <vector>

#include "config/address.h"
#include "gateway/net/event_loop.h"
#include "gateway/net/socket.h"

struct ares_channeldata;
struct ares_addrinfo;

namespace warmgate::net {

// Looks up one name without blocking. It reads the system's settings afresh, so that changes to
// them take effect. Destroying it cancels it.
class DnsLookup {
public:
  struct Answer {
    std::vector<SocketAddress> addresses;
    Duration ttl{};
  };
  // Runs once, in a later turn of the loop. It may destroy the lookup.
  using Done = std::function<void(Result<Answer>)>;

  enum class Wanted : uint8_t { BestFew, All };

  // With no `servers`, it asks the system's.
  DnsLookup(EventLoop& loop, const config::HostPort& name,
            const std::vector<config::HostPort>& servers, Done done,
            Wanted wanted = Wanted::BestFew);
  DnsLookup(const DnsLookup&) = delete;
  DnsLookup& operator=(const DnsLookup&) = delete;
  ~DnsLookup();

private:
  int open(const std::vector<config::HostPort>& servers);
  void watch(int fd, bool readable, bool writable);
  void process(int readable_fd, int writable_fd);
  void conclude(int status, const ares_addrinfo* found);
  void schedule();

  EventLoop& loop_;
  std::string host_;
  Wanted wanted_;
  Done done_;
  ares_channeldata* channel_ = nullptr;
  std::map<int, std::unique_ptr<Event>> sockets_;
  Event timer_;
  std::optional<Result<Answer>> result_;
};

} // namespace warmgate::net
