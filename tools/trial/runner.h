#pragma once

#include <functional>
#include <optional>
#include <string>

#include "gateway/http/pool.h"
#include "gateway/net/event_loop.h"
#include "gateway/net/owned_set.h"
#include "tools/trial/call.h"

namespace warmgate::trial {

// Sends each offer at its time, whatever has become of those before it.
class Runner {
public:
  using OnRecord = std::function<void(const Record&)>;

  // It starts when the loop runs, and stops the loop after the last record. Each
  // call's id starts with `trial_id`.
  Runner(net::EventLoop& loop, http::Origin origin, const Options& options, Workload& workload,
         std::string trial_id, OnRecord on_record);

  // Offers no more, and ends the open calls.
  void interrupt();
  size_t inFlight() const { return in_flight_; }

private:
  void offerNext();
  void dispatch(Offer offer, Duration now);
  void onCallEnd(Call& call, const Record& record);
  void stopIfDrained();

  Workload& workload_;
  std::string trial_id_;
  OnRecord on_record_;
  http::Pool pool_;
  Call::Context context_;
  net::OwnedSet<Call> calls_;
  net::Event timer_;
  // Made ahead of its time, so that writing its text does not delay it.
  std::optional<Offer> next_;
  size_t offered_ = 0;
  size_t in_flight_ = 0;
};

// The error says why TLS cannot be set up.
Result<http::Origin> originFor(const Options& options);

} // namespace warmgate::trial
