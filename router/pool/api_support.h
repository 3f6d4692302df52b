#pragma once

#include <array>

#include "router/protocol/translate/form.h"

namespace warmgate::router {

// Which APIs an endpoint serves: what its config says, or else what its answers have shown. Every
// engine is taken to serve chat.
class ApiSupport {
public:
  explicit ApiSupport(const config::Endpoint& settings) : settings_(settings) {}

  // A lack that was last seen before `since` does not count.
  bool serves(Api api, MonoTime since = MonoTime::min()) const {
    return router::serves(settings_, api) && !(isLearned(api) && of(api).lacked_at > since);
  }
  // Whether only a call can tell.
  bool isUnproven(Api api) const { return isLearned(api) && !of(api).has_served; }

  void onServed(Api api) { of(api) = {.has_served = true}; }
  void onLacked(Api api, MonoTime now) { of(api).lacked_at = now; }
  void forget() { seen_ = {}; }

private:
  struct Seen {
    MonoTime lacked_at = MonoTime::min();
    bool has_served = false;
  };

  bool isLearned(Api api) const {
    return (api == Api::Messages || api == Api::Responses) && settings_.apis.empty() &&
           !settings_.profile().isHosted();
  }
  Seen& of(Api api) { return seen_[static_cast<size_t>(api)]; }
  const Seen& of(Api api) const { return seen_[static_cast<size_t>(api)]; }

  const config::Endpoint& settings_;
  std::array<Seen, static_cast<size_t>(Api::Stored) + 1> seen_;
};

} // namespace warmgate::router
