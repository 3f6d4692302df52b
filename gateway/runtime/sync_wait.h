#pragma once

#include <cstdint>
#include <functional>
#include <memory>

#include "gateway/net/event_loop.h"
#include "journal/writer/writer.h"

namespace warmgate::gateway {

// Waits on an event loop, with a timeout, for one disk operation at a time on another thread.
class SyncWait {
public:
  enum class Outcome : uint8_t { Synced, Dropped, TimedOut };
  using Done = std::function<void(Outcome)>;

  explicit SyncWait(net::EventLoop& loop);

  // Returns the callback to append the record with. `done` is called once, on a later turn of the
  // loop.
  journal::OnSynced start(Duration timeout, Done done);
  bool isWaiting() const { return done_ != nullptr; }
  void cancel();

private:
  void finish(Outcome outcome);

  net::EventLoop& loop_;
  net::Event deadline_;
  std::shared_ptr<Done> done_; // Held weakly by the writer's callback, which may come late.
};

} // namespace warmgate::gateway
