#pragma once

#include <map>
#include <optional>

#include "router/gate/strategy.h"
#include "router/warmup/return_model.h"

namespace warmgate::router {

// The cache entries of one endpoint that are to be refreshed shortly before they lapse: once, and
// then for as long as that is likely to pay. Each keeps the request that used it last.
class Renewals {
public:
  // The bytes of request bodies that all endpoints together may keep for renewals.
  struct Budget {
    size_t limit = 0;
    size_t used = 0;
  };

  Renewals(const EndpointView& view, Budget& budget) : view_(view), budget_(budget) {}
  Renewals(const Renewals&) = delete;
  Renewals& operator=(const Renewals&) = delete;
  ~Renewals() { clear(); }

  // It replaces those that this use has refreshed or outgrown. A hit on it saves `gain` times the
  // price of reading it.
  void add(const Call& answered, const Renewable& entry, double gain);
  std::optional<MonoTime> nextDue() const;
  // One that is due and has not lapsed. If none can be sent, all that are due are given up.
  std::optional<BackgroundPrewarm> takeDue(bool can_send);
  // The renewal that was made from this call has failed, so another would pay for a write.
  void cancel(CallId sender);
  void clear();

private:
  using Key = std::pair<MonoTime, CallId>;

  struct Renewal {
    BackgroundPrewarm order;
    MonoTime used_at; // By a real call.
    Duration lifetime{};
    size_t slack = 0;
    double gain = 0;
    size_t sent = 0;
    MonoTime due;
    PromptSet<Renewal>::Position position;
  };

  bool pays(const Renewal& renewal) const;
  void schedule(Renewal renewal, MonoTime refreshed_at);
  Renewal take(Key key);

  const EndpointView& view_;
  Budget& budget_;
  std::map<Key, Renewal> pending_;
  PromptSet<Renewal> by_prompt_;
  ReturnModel returns_;
};

} // namespace warmgate::router
