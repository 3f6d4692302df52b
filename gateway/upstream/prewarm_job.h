#pragma once

#include <optional>
#include <string>

#include "gateway/http/client/fetch.h"
#include "gateway/runtime/sync_wait.h"
#include "gateway/runtime/worker.h"

namespace warmgate::gateway {

// Starts the pre-warm, unless the router has cancelled it.
void startPrewarm(Worker& worker, const router::effect::StartPrewarm& effect);

// Sends one pre-warm, and writes its two records. It belongs to the gate, not to its sender.
class PrewarmJob final : public WarmerJob {
public:
  PrewarmJob(Worker& worker, router::EndpointId endpoint, router::WarmerId id,
             const router::PrewarmOrder& order);

  void start(const router::PrewarmOrder& order);
  void cancel() override;

private:
  // Gives the reason if its key should not pay for it.
  std::optional<journal::Code> reserve(const router::PrewarmOrder& order);
  void settle(const journal::Cost& cost, journal::PrewarmEnded& record);
  void send(const router::PrewarmOrder& order);
  void end(router::PrewarmResult result);

  Worker& worker_;
  const router::EndpointId endpoint_;
  const router::WarmerId id_;
  const std::string warm_id_;
  const MonoTime began_;
  const journal::Usage worst_usage_;
  const journal::CacheTtl cache_ttl_;
  std::string model_; // As the endpoint knows it.
  journal::Reservation reservation_;
  std::shared_ptr<const ConfigSnapshot> snapshot_;
  std::shared_ptr<Account> account_; // Null if no key pays for it.
  UsageCounters* route_counters_ = nullptr;
  Estimate estimate_;
  Account::Permit permit_;
  std::shared_ptr<Upstream> upstream_;
  std::shared_ptr<Upstream> decoder_;
  SyncWait sync_;
  std::optional<http::Fetch> fetch_;
  std::optional<http::Fetch> decode_;
};

} // namespace warmgate::gateway
