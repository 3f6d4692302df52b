#pragma once

#include <array>
#include <map>
#include <memory>
#include <unordered_map>

#include "gateway/http/server/server.h"
#include "gateway/runtime/services.h"
#include "gateway/host/upstream.h"

namespace warmgate::gateway {

class Call;

// Work that the router ordered, and that needs no client.
class WarmerJob : public net::Disposable {
public:
  // Stops it, and reports its end.
  virtual void cancel() = 0;
};

// One event loop, with the client connections, calls and upstream pools that live on it. Other
// threads reach it through `loop().post`.
class Worker {
public:
  Worker(router::WorkerId id, Services& services);

  router::WorkerId id() const { return id_; }
  net::EventLoop& loop() { return loop_; }
  Services& services() { return services_; }
  http::Server& server() { return server_; }
  // The latest. Looking also lets go of what only an earlier one needed.
  const std::shared_ptr<const ConfigSnapshot>& setup();
  // Keep it for as long as its pool is used, and let go of it outside that pool's callbacks.
  std::shared_ptr<Upstream> upstream(const Host& host);

  void perform(const router::Effect& effect);
  // Ends every call and job, and the loop.
  void stop();

  // A call can be woken by its id while it is enrolled.
  void enroll(router::CallId id, Call& call) { calls_.emplace(id, &call); }
  void forget(router::CallId id);
  void wake(router::CallId id);
  void onJobEnded(router::WarmerId id);
  // At most once a second for each code, so that a failing endpoint does not flood the log.
  bool mayLog(journal::Code code);

private:
  void startJob(const router::Effect& effect);
  void close();

  const router::WorkerId id_;
  Services& services_;
  net::EventLoop loop_;
  std::shared_ptr<const ConfigSnapshot> setup_;
  uint64_t setup_version_ = 0;
  std::map<const Host*, std::shared_ptr<Upstream>> upstreams_; // Only for hosts of `setup_`.
  std::unordered_map<router::CallId, Call*> calls_;
  std::unordered_map<router::WarmerId, std::unique_ptr<WarmerJob>> jobs_;
  std::array<MonoTime, journal::kCodeCount> quiet_until_{};
  bool stopped_ = false;
  bool closed_ = false;
  net::Event close_if_quiet_{loop_, [this](short) {
                               if (calls_.empty()) {
                                 close();
                               }
                             }};
  http::Server server_;
};

} // namespace warmgate::gateway
