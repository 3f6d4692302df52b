#pragma once

#include <deque>
#include <string>
#include <vector>

#include "config/load.h"
#include "gateway/admin/action_log.h"
#include "gateway/admin/config_watch.h"
#include "gateway/net/loop_thread.h"
#include "gateway/runtime/services.h"

namespace warmgate::gateway {

// Checks all of a config that its loader cannot, such as certificates and pinned files.
Result<std::shared_ptr<const ConfigSnapshot>>
prepareSnapshot(config::Config config, const ConfigSnapshot* earlier = nullptr);

// Reads the config again, when it is asked to or the files change, and applies it wholly or not at
// all. It lives on the control loop, and reads on a thread of its own, one reload at a time.
class Reloader {
public:
  using Apply = std::function<void(const std::shared_ptr<const ConfigSnapshot>&)>;

  struct Applied {
    std::string digest;
    std::vector<std::string> warnings;
  };
  using Outcome = Result<Applied, config::Problems>;
  // The caller keeps the function, and drops it to cancel the callback.
  using OnOutcome = std::weak_ptr<std::function<void(const Outcome&)>>;

  Reloader(net::EventLoop& loop, Services& services, ActionLog& actions, config::Loader load,
           Apply apply);

  // The outcome is logged and journaled too.
  void reload(Actor actor, OnOutcome on_outcome = {});

private:
  enum class Cause : uint8_t { Asked, Watch };
  struct Request {
    Cause cause = Cause::Asked;
    Actor actor;
    OnOutcome on_outcome;
  };
  struct Prepared {
    Result<std::shared_ptr<const ConfigSnapshot>, config::Problems>
        snapshot; // Null if nothing is due.
    std::vector<std::string> changes;
  };

  void enqueue(Request request);
  void startNext();
  void finish(const Request& request, const Prepared& prepared);
  // These two run on its thread.
  Prepared prepare(Cause cause, const ConfigSnapshot& running);
  Prepared prepareIfChanged(const ConfigSnapshot& running);

  net::EventLoop& loop_;
  Services& services_;
  ActionLog& actions_;
  const config::Loader load_;
  const Apply apply_;
  std::deque<Request> requests_; // The first is under way.
  net::Event next_look_;
  ConfigWatch watch_; // These two are for its thread alone.
  size_t looks_since_rejection_ = 0;
  std::optional<net::LoopThread> thread_;
};

} // namespace warmgate::gateway
