#pragma once

#include <functional>
#include <list>
#include <optional>
#include <set>
#include <string>

#include "gateway/net/owned_set.h"
#include "tools/trial/call.h"
#include "tools/trial/session.h"

namespace warmgate::trial {

// Sends each offer at the time that its workload sets, however many calls are open.
class Runner {
public:
  using OnRecord = std::function<void(const Record&)>;

  // Each call's id starts with `trial_id`.
  Runner(Session& session, std::list<Remote>& servers, const Options& options, Workload& workload,
         std::string trial_id, OnRecord on_record);

  // Makes the next `offers`, the first of them at once, and returns when each has its record. A
  // signal ends the open calls, and no more are offered.
  void play(size_t offers);
  // Stops `play` from a callback, and ends the open calls.
  void abandon();
  size_t inFlight() const { return in_flight_; }
  uint64_t promptBytesSent() const { return prompt_bytes_; }

private:
  void offerNext();
  void dispatch(Offer offer, Duration now);
  void onCallEnd(Call& call, const Record& record);
  void onRecord(const Record& record);
  void sendFarewell(const std::string& session);
  void send(Offer offer, Record record);
  // Absent while there is none to make.
  std::optional<Duration> nextAt() const {
    return offered_ < last_offer_ ? workload_.nextAt() : std::nullopt;
  }
  void awaitNext();
  bool isDrained() const { return !nextAt() && in_flight_ == 0; }
  void stopIfDrained();

  Session& session_;
  std::list<Remote>& servers_;
  std::list<Remote>::iterator next_server_;
  Workload& workload_;
  std::string trial_id_;
  OnRecord on_record_;
  Call::Context context_;
  net::OwnedSet<Call> calls_;
  net::Event timer_;
  // How much later than the workload's own times the schedule now runs.
  Duration shift_{};
  std::set<std::string> idle_sessions_; // Between turns, if their ends are to be told.
  size_t offered_ = 0;
  size_t last_offer_ = 0;
  size_t in_flight_ = 0;
  uint64_t prompt_bytes_ = 0;
};

} // namespace warmgate::trial
