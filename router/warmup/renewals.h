#pragma once

#include <map>
#include <optional>

#include "router/gate/strategy.h"

namespace warmgate::router {

// The cache entries of one endpoint that are to be refreshed once, shortly before they lapse. Each
// keeps the request that used it last.
class Renewals {
public:
  // The bytes of request bodies that all endpoints together may keep for renewals.
  struct Budget {
    size_t limit = 0;
    size_t used = 0;
  };

  Renewals(const Clock& clock, Budget& budget) : clock_(clock), budget_(budget) {}
  Renewals(const Renewals&) = delete;
  Renewals& operator=(const Renewals&) = delete;
  ~Renewals() { clear(); }

  // It replaces those that this use has refreshed or outgrown.
  void add(const Call& answered, const Renewable& entry);
  std::optional<MonoTime> nextDue() const;
  // One that is due and has not lapsed.
  std::optional<BackgroundPrewarm> takeDue();
  void clear();

private:
  using Key = std::pair<MonoTime, CallId>;

  struct Renewal {
    BackgroundPrewarm order;
    MonoTime due;
    MonoTime lapses_at;
    PromptSet<Renewal>::Position position;
  };

  Renewal take(Key key);

  const Clock& clock_;
  Budget& budget_;
  std::map<Key, Renewal> pending_;
  PromptSet<Renewal> by_prompt_;
};

} // namespace warmgate::router
