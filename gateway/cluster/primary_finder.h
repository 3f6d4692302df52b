#pragma once

#include "gateway/cluster/redis_connection.h"
#include "gateway/net/dns/address_book.h"

namespace warmgate::gateway {

// Finds the addresses of a cluster's Redis: those of its URL, or of the primary that a Sentinel
// names.
class PrimaryFinder {
public:
  struct Found {
    config::HostPort name;
    std::vector<net::SocketAddress> addresses;
  };
  using OnFound = std::function<void(Result<Found>)>;

  PrimaryFinder(net::EventLoop& loop, config::Cluster settings, OnFound on_found)
      : loop_(loop), settings_(std::move(settings)), on_found_(std::move(on_found)) {}

  // Each time it asks the next Sentinel.
  void find(const http::Origin& origin);
  // No callback follows, and the addresses are looked up again.
  void cancel();

private:
  void resolve(const config::HostPort& name, std::optional<net::AddressBook>& book, OnFound then);
  void askSentinel(Found sentinel);

  net::EventLoop& loop_;
  const config::Cluster settings_;
  const OnFound on_found_;
  http::Origin origin_;
  size_t tries_ = 0;
  std::function<void()> on_resolved_;
  std::optional<net::AddressBook> first_book_;
  std::optional<net::AddressBook> primary_book_;
  std::unique_ptr<RedisConnection> sentinel_;
};

} // namespace warmgate::gateway
