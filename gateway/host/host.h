#pragma once

#include <atomic>
#include <map>
#include <mutex>

#include "gateway/http/client/origin.h"
#include "router/events.h"

namespace warmgate::gateway {

// For requests that no client of the Messages API has written.
constexpr std::string_view kAnthropicVersion = "2023-06-01";

// Counters for an engine's KV events.
struct KvEventCounts {
  uint64_t batches = 0;
  uint64_t gaps = 0;
  uint64_t replayed = 0; // Gaps that were filled.
  uint64_t unreadable = 0;
};

// What an endpoint says of a model that it lists.
struct ModelCard {
  std::string json;
  size_t context_tokens = 0;
};
using ModelCards = std::map<std::string, ModelCard, std::less<>>;

// What calls and health checks tell each other of one endpoint, from any thread.
class HostStatus {
public:
  void noteHeard() {
    if (!heard_.load(std::memory_order_relaxed)) {
      heard_ = true;
    }
  }
  // Whether the endpoint has sent data to any call since this was last asked.
  bool takeHeard() { return heard_.exchange(false); }

  // The same for generated output.
  void noteOutput() {
    if (!has_output_.load(std::memory_order_relaxed)) {
      has_output_ = true;
    }
  }
  bool takeOutput() { return has_output_.exchange(false); }

  // Why it is not up. Empty if it is.
  std::string trouble() const {
    const std::lock_guard lock(mutex_);
    return trouble_.empty() && drained_ ? "an operator has drained it" : trouble_;
  }
  void setTrouble(std::string cause) {
    const std::lock_guard lock(mutex_);
    trouble_ = std::move(cause);
  }
  // Null until it has been asked.
  std::shared_ptr<const ModelCards> models() const {
    const std::lock_guard lock(mutex_);
    return models_;
  }
  void setModels(std::shared_ptr<const ModelCards> models) {
    const std::lock_guard lock(mutex_);
    models_ = std::move(models);
  }
  bool isDrained() const { return drained_; }
  void setDrained(bool drained) { drained_ = drained; }

  // It has refused a call that asked for usage, and served the same call without.
  bool refusesUsage() const { return refuses_usage_; }
  // True the first time.
  bool noteRefusesUsage() { return !refuses_usage_.exchange(true); }

  KvEventCounts kv_events; // For the control loop alone.

private:
  std::atomic<bool> heard_{false};
  std::atomic<bool> has_output_{false};
  std::atomic<bool> drained_{false};
  std::atomic<bool> refuses_usage_{false};
  mutable std::mutex mutex_;
  std::string trouble_;
  std::shared_ptr<const ModelCards> models_;
};

// An endpoint as one config describes it. Its id and its status outlast reloads.
struct Host {
  router::EndpointId id = 0;
  config::Endpoint settings;
  http::Origin origin;
  std::shared_ptr<HostStatus> status = std::make_shared<HostStatus>();
};

using Hosts = std::map<router::EndpointId, std::shared_ptr<const Host>>;
// For each endpoint of a config, in its order, the hosts that stand for it.
using HostGroups = std::vector<std::vector<std::shared_ptr<const Host>>>;

} // namespace warmgate::gateway
