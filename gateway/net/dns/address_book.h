#pragma once

#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "gateway/net/dns/dns_lookup.h"

namespace warmgate::net {

// The last good answer for one host, shared between threads as a fallback while DNS is down.
class LastAddresses {
public:
  std::vector<SocketAddress> get() const {
    const std::lock_guard lock(mutex_);
    return addresses_;
  }
  void set(std::vector<SocketAddress> addresses) {
    const std::lock_guard lock(mutex_);
    addresses_ = std::move(addresses);
  }

private:
  mutable std::mutex mutex_;
  std::vector<SocketAddress> addresses_;
};

// The addresses of one host, for as long as DNS says that they hold.
class AddressBook {
public:
  AddressBook(EventLoop& loop, config::HostPort host, std::vector<config::HostPort> servers,
              std::shared_ptr<LastAddresses> last, std::function<void()> on_refreshed);

  // False if the addresses are stale. A lookup has then begun, and `on_refreshed` will run.
  bool ensureFresh();
  // None of them could be reached, so they may have changed early.
  void doubt();
  // Empty if the name has never been resolved; `failure` then says why.
  const std::vector<SocketAddress>& addresses() const { return addresses_; }
  const std::string& failure() const { return failure_; }

private:
  void onAnswer(Result<DnsLookup::Answer> answer);
  void keepFor(Duration time);

  EventLoop& loop_;
  const config::HostPort host_;
  const std::vector<config::HostPort> servers_;
  const std::shared_ptr<LastAddresses> last_;
  std::function<void()> on_refreshed_;
  std::vector<SocketAddress> addresses_;
  std::string failure_;
  MonoTime expires_;
  std::optional<DnsLookup> lookup_;
  Event out_of_patience_;
};

} // namespace warmgate::net
