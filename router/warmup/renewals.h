#pragma once

#include <map>
#include <optional>

#include "router/gate/strategy.h"

namespace warmgate::router {

// The cache entries of one endpoint that are to be refreshed once, shortly before they lapse. Each
// keeps the request that used it last.
class Renewals {
public:
  struct Renewal {
    Renewable entry;
    MonoTime lapses_at;
    CallId sender = 0;
    WorkerId worker = 0;
    std::shared_ptr<const config::Route> route;
    std::shared_ptr<const Request> request;
    PromptSet<Renewal>::Position seat;
    MonoTime due;
  };

  explicit Renewals(Context& context) : context_(context) {}
  Renewals(const Renewals&) = delete;
  Renewals& operator=(const Renewals&) = delete;
  ~Renewals() { clear(); }

  // It replaces those that this use has refreshed or outgrown.
  void add(const Call& answered, const Renewable& entry);
  std::optional<MonoTime> nextDue() const;
  // One that is due and has not lapsed.
  std::optional<Renewal> takeDue();
  void clear();

private:
  using Key = std::pair<MonoTime, CallId>;

  Renewal take(Key key);

  Context& context_;
  std::map<Key, Renewal> pending_;
  PromptSet<Renewal> by_prompt_;
};

} // namespace warmgate::router
