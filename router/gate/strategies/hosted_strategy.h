#pragma once

#include "router/gate/strategies/breakpoint_strategy.h"
#include "router/gate/strategies/prefix_strategy.h"

namespace warmgate::router {

// OpenAI or Anthropic. Each model has its own rules: it caches any prefix, as a generic engine
// does, or only at breakpoints.
class HostedStrategy final : public WarmingStrategy {
public:
  explicit HostedStrategy(const EndpointView& view)
      : WarmingStrategy(view), any_prefix_(view), breakpoints_(view) {}

  Plan plan(const Call& call, const Sharers& sharers) const override;
  std::optional<size_t> warmLength(const Call& call) const override;
  std::optional<MonoTime> unseenSince(const Call& call, size_t length) const override;
  std::optional<Duration> lifetime(std::string_view model) const override {
    return rulesFor(view_.status.settings(), model).lifetime;
  }
  Duration warmingTime(size_t length) const override { return any_prefix_.warmingTime(length); }
  Duration releaseDelay() const override { return any_prefix_.releaseDelay(); }

  std::optional<SlotCopy> onCallSent(Call& call) override;
  void onCallPrefilled(Call& call) override;
  std::optional<Renewable> renewableOf(const Call& answered) const override;
  void onCallGone(Call& call, const Reply* reply) override;
  std::optional<SlotCopy> onPrewarmEnded(const Warmer& prewarm, const Reply* reply) override;

private:
  ModelRules rulesOf(const Call& call) const { return view_.rulesOf(*call.pool, *call.request); }

  PrefixStrategy any_prefix_;
  BreakpointStrategy breakpoints_;
};

} // namespace warmgate::router
