#pragma once

#include <cstdint>
#include <functional>
#include <memory>

#include "gateway/net/event_loop.h"
#include "journal/writer/writer.h"

namespace warmgate::gateway {

// Waits on a loop for one thing at a time that another thread does with the disk.
class SyncWait {
public:
  enum class Outcome : uint8_t { Synced, Dropped, TimedOut };
  using Done = std::function<void(Outcome)>;

  explicit SyncWait(net::EventLoop& loop);

  // Gives what to append the record with. `done` is called once, on a later turn of the loop.
  journal::OnSynced start(Duration timeout, Done done);
  bool isWaiting() const { return done_ != nullptr; }
  void cancel();

private:
  void finish(Outcome outcome);

  net::EventLoop& loop_;
  net::Event deadline_;
  std::shared_ptr<Done> done_; // The writer's answer holds it weakly, and so may come late.
};

} // namespace warmgate::gateway
