#pragma once

#include <array>
#include <map>
#include <memory>
#include <unordered_map>

#include "gateway/host/upstream.h"
#include "gateway/http/server/server.h"
#include "gateway/net/loop_thread.h"
#include "gateway/runtime/services.h"

namespace warmgate::gateway {

// A call, as its worker knows it.
class WorkerCall {
public:
  virtual ~WorkerCall() = default;
  // It has been granted memory, or the router has a new decision for it.
  virtual void wake() = 0;
  // Ends it for a shutdown. It stays enrolled until its client has been told.
  virtual void stop() = 0;
};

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
  using MakeCall = std::unique_ptr<http::RequestHandler> (*)(Worker&, http::ServerStream&,
                                                             MonoTime first_byte);

  Worker(router::WorkerId id, Services& services, MakeCall make_call);

  router::WorkerId id() const { return id_; }
  net::EventLoop& loop() { return loop_; }
  // It works on large bodies. Each task keeps one, so `max_buffered` bounds its queue.
  net::EventLoop& helper() { return helper_.loop(); }
  // Its tasks may reach any worker, so all helpers must end before the first worker is destroyed.
  void joinHelper() { helper_.join(); }
  Services& services() { return services_; }
  http::Server& server() { return server_; }
  // Returns the latest snapshot, and releases whatever only an earlier one needed.
  const std::shared_ptr<const ConfigSnapshot>& snapshot();
  // The host as the call's `own` snapshot has it, or else the latest version of it.
  std::shared_ptr<const Host> host(router::EndpointId id, const ConfigSnapshot* own);
  // Keep it for as long as its pool is used, and let go of it outside that pool's callbacks.
  std::shared_ptr<Upstream> upstream(const Host& host);

  // Ends every call and job, and the loop.
  void stop();
  bool isStopped() const { return stopped_; }

  // A call can be woken by its id while it is enrolled.
  void enroll(router::CallId id, WorkerCall& call) { calls_.try_emplace(id, &call); }
  void forget(router::CallId id);
  void wake(router::CallId id);
  void adopt(router::WarmerId id, std::unique_ptr<WarmerJob> job) { jobs_[id] = std::move(job); }
  void cancelJob(router::WarmerId id);
  void onJobEnded(router::WarmerId id);
  // At most once a second for each code, so that a failing endpoint does not flood the log.
  bool mayLog(journal::Code code);
  const bool logs_each_call;

private:
  // Each worker has its own copy, so that calls do not contend on a reference count that all
  // workers share.
  struct View {
    std::shared_ptr<const ConfigSnapshot> snapshot;
    Hosts hosts;
  };

  void close();

  const router::WorkerId id_;
  Services& services_;
  net::EventLoop loop_;
  std::shared_ptr<const ConfigSnapshot> snapshot_;
  std::shared_ptr<const View> view_;
  uint64_t version_ = 0;
  std::map<const Host*, std::shared_ptr<Upstream>> upstreams_; // Only for the hosts of `view_`.
  std::unordered_map<router::CallId, WorkerCall*> calls_;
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
  net::LoopThread helper_; // It posts to `loop_`, so it stops first.
};

} // namespace warmgate::gateway
