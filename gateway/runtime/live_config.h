#pragma once

#include <atomic>
#include <memory>
#include <mutex>

#include "gateway/runtime/config_snapshot.h"

namespace warmgate::gateway {

// The setup that new calls get, and the latest site of every endpoint that the router knows.
class LiveSetup {
public:
  explicit LiveSetup(std::shared_ptr<const Setup> setup) { publish(std::move(setup)); }

  // It changes with each `publish`, and costs no lock to read.
  uint64_t version() const { return version_; }

  std::shared_ptr<const Setup> current() const {
    const std::lock_guard lock(mutex_);
    return current_;
  }

  Sites sites() const {
    const std::lock_guard lock(mutex_);
    return sites_;
  }

  // Null once it has been forgotten.
  std::shared_ptr<const Site> site(router::EndpointId id) const {
    const std::lock_guard lock(mutex_);
    const auto found = sites_.find(id);
    return found != sites_.end() ? found->second : nullptr;
  }

  // As a call's own setup has it, unless it was discovered after that. It lasts as long as `own`.
  std::shared_ptr<const Site> site(router::EndpointId id, const Setup& own) const {
    const auto found = own.sites.find(id);
    // Without an owner, so that workers share no count of references.
    return found != own.sites.end()
               ? std::shared_ptr<const Site>(std::shared_ptr<void>(), found->second.get())
               : site(id);
  }

  void publish(std::shared_ptr<const Setup> setup) {
    const std::lock_guard lock(mutex_);
    for (const auto& [id, site] : setup->sites) {
      sites_[id] = site;
    }
    current_.swap(setup);
    ++version_;
  }

  void forget(router::EndpointId id) {
    const std::lock_guard lock(mutex_);
    sites_.erase(id);
  }

private:
  mutable std::mutex mutex_;
  std::shared_ptr<const Setup> current_;
  Sites sites_;
  std::atomic<uint64_t> version_{0};
};

} // namespace warmgate::gateway
