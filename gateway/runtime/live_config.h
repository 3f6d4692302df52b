#pragma once

#include <atomic>
#include <memory>
#include <mutex>

#include "gateway/runtime/config_snapshot.h"

namespace warmgate::gateway {

// The setup that new calls get, and the latest host of every endpoint that the router knows.
class LiveConfig {
public:
  explicit LiveConfig(std::shared_ptr<const ConfigSnapshot> setup) { publish(std::move(setup)); }

  // It changes with each `publish`, and costs no lock to read.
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

  // As a call's own setup has it, unless it was discovered after that. It lasts as long as `own`.
  std::shared_ptr<const Host> host(router::EndpointId id, const ConfigSnapshot& own) const {
    const auto found = own.hosts.find(id);
    // Without an owner, so that workers share no count of references.
    return found != own.hosts.end()
               ? std::shared_ptr<const Host>(std::shared_ptr<void>(), found->second.get())
               : host(id);
  }

  void publish(std::shared_ptr<const ConfigSnapshot> setup) {
    const std::lock_guard lock(mutex_);
    for (const auto& [id, host] : setup->hosts) {
      hosts_[id] = host;
    }
    current_.swap(setup);
    ++version_;
  }

  void forget(router::EndpointId id) {
    const std::lock_guard lock(mutex_);
    hosts_.erase(id);
  }

private:
  mutable std::mutex mutex_;
  std::shared_ptr<const ConfigSnapshot> current_;
  Hosts hosts_;
  std::atomic<uint64_t> version_{0};
};

} // namespace warmgate::gateway
