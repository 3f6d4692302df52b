#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "router/call/call.h"
#include "router/call/fair_queue.h"
#include "router/pool/aimd_limiter.h"
#include "router/pool/answer_pace.h"
#include "router/pool/outlier_detector.h"

namespace warmgate::router {

// A provider limits each model of each account by itself, and its models fail one by one.
struct ModelLane {
  bool hasPermit() const { return running < limiter.permits(SIZE_MAX); }
  bool isSuspect() const { return outliers.isSuspect() || pace.is_overdue; }

  std::string model;
  AimdLimiter limiter;
  OutlierDetector outliers;
  AnswerPace pace;
  FairQueue parked; // They wait for this lane, out of the way of the endpoint's other calls.
  size_t running = 0;
};

// The lanes of one provider.
class ModelLanes {
public:
  using Lane = std::shared_ptr<ModelLane>;

  // `caller` stands for the client's credential, if that is the account.
  const ModelLane* find(std::string_view model, Hash caller) const;
  Lane findOrAdd(std::string_view model, Hash caller);

  // To be called before a lane is limited or ejected. False if too many are.
  bool watch(const Lane& lane);
  const std::vector<Lane>& watched() const { return watched_; }
  void forgetUntroubled();

  size_t parked() const;
  size_t fewestPermits(size_t usual) const;
  std::optional<MonoTime> nextChange() const;
  // The first of the parked calls whose lanes have a permit, or null.
  Call* nextToUnpark(MonoTime now) const;

private:
  std::map<uint64_t, Lane> lanes_;
  std::vector<Lane> watched_;
  size_t sweep_at_ = 0;
};

} // namespace warmgate::router
