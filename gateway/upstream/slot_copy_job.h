#pragma once

#include <functional>
#include <list>
#include <string_view>

#include "gateway/http/client/fetch.h"
#include "gateway/runtime/worker.h"

namespace warmgate::gateway {

void startCopy(Worker& worker, const router::effect::StartCopy& effect);

// Saves and restores llama-server's slots, as one `SlotCopy` says.
class SlotCopyJob final : public WarmerJob {
public:
  SlotCopyJob(Worker& worker, std::shared_ptr<Upstream> upstream, router::WarmerId id,
              router::SlotCopy copy);

  void cancel() override;

private:
  void fillTargets();
  void transfer(std::string_view action, router::SlotTransfer& order, std::function<void()> then);
  void end();

  Worker& worker_;
  const std::shared_ptr<Upstream> upstream_;
  const router::WarmerId id_;
  router::SlotCopy copy_;
  std::list<http::Fetch> fetches_;
  size_t unanswered_ = 0;
  net::Event deadline_;
};

} // namespace warmgate::gateway
