#pragma once

#include <atomic>
#include <memory>
#include <mutex>

#include "gateway/runtime/config_snapshot.h"

namespace warmgate::gateway {

// The snapshot that new calls get, and the latest host of every endpoint that the router knows.
class LiveConfig {
public:
  explicit LiveConfig(std::shared_ptr<const ConfigSnapshot> snapshot) {
    publish(std::move(snapshot));
  }

  // Increases with each change, and can be read without the lock.
  uint64_t version() const { return version_; }

  std::shared_ptr<const ConfigSnapshot> current() const {
    const std::lock_guard lock(mutex_);
    return current_;
  }

  Hosts hosts() const {
    const std::lock_guard lock(mutex_);
    return hosts_;
  }

  // Null once it has been forgotten.
  std::shared_ptr<const Host> host(router::EndpointId id) const {
    const std::lock_guard lock(mutex_);
    const auto found = hosts_.find(id);
    return found != hosts_.end() ? found->second : nullptr;
  }

  void publish(std::shared_ptr<const ConfigSnapshot> snapshot) {
    const std::lock_guard lock(mutex_);
    current_.swap(snapshot);
    ++version_;
  }

  void publish(std::shared_ptr<const Host> host) {
    const std::lock_guard lock(mutex_);
    hosts_[host->id].swap(host);
    ++version_;
  }

  void forget(router::EndpointId id) {
    const std::lock_guard lock(mutex_);
    hosts_.erase(id);
    ++version_;
  }

private:
  mutable std::mutex mutex_;
  std::shared_ptr<const ConfigSnapshot> current_;
  Hosts hosts_;
  std::atomic<uint64_t> version_{0};
};

} // namespace warmgate::gateway
