#include "gateway/runtime/worker.h"

#include <spdlog/spdlog.h>

#include "gateway/call/call.h"
#include "gateway/upstream/prewarm_job.h"
#include "gateway/upstream/slot_copy_job.h"
#include "gateway/net/clock.h"

namespace warmgate::gateway {

using Kind = router::Effect::Kind;

Worker::Worker(router::WorkerId id, Services& services)
    : id_(id), services_(services), server_(
                                        loop_,
                                        [this](http::ServerStream& stream, MonoTime first_byte) {
                                          return std::make_unique<Call>(*this, stream, first_byte);
                                        },
                                        [this](std::string_view failed_handshake) {
                                          if (mayLog(journal::Code::Unauthorized)) {
                                            spdlog::warn("{}", failed_handshake);
                                          }
                                        }) {}

const std::shared_ptr<const ConfigSnapshot>& Worker::setup() {
  const uint64_t version = services_.setup.version();
  if (std::exchange(setup_version_, version) == version) {
    return setup_;
  }
  // Calls count their references here, and not on a cache line that all workers share.
  const auto own = std::make_shared<std::shared_ptr<const ConfigSnapshot>>(services_.setup.current());
  std::map<const Host*, std::shared_ptr<Upstream>> kept;
  for (const auto& [id, host] : (*own)->hosts) {
    kept[host.get()] = std::move(upstreams_[host.get()]);
  }
  upstreams_ = std::move(kept);
  setup_ = {own, own->get()};
  return setup_;
}

std::shared_ptr<Upstream> Worker::upstream(const Host& host) {
  const auto found = upstreams_.find(&host);
  if (found == upstreams_.end()) {
    return std::make_shared<Upstream>(loop_, host);
  }
  if (!found->second) {
    found->second = std::make_shared<Upstream>(loop_, host);
  }
  return found->second;
}

void Worker::perform(const router::Effect& effect) {
  if (effect.kind == Kind::WakeCall) {
    wake(effect.id);
  } else if (effect.kind != Kind::CancelPrewarm) {
    startJob(effect);
  } else if (const auto job = jobs_.find(effect.id); job != jobs_.end()) {
    job->second->cancel();
  }
}

void Worker::startJob(const router::Effect& effect) {
  if (stopped_) {
    return;
  }
  if (effect.kind == Kind::StartCopy) {
    const std::shared_ptr<const Host> host = services_.setup.host(effect.endpoint);
    jobs_[effect.id] = std::make_unique<SlotCopyJob>(
        *this, upstream(*host), effect.id, services_.router->beginCopy(effect.endpoint, effect.id));
  } else if (const auto order = services_.router->beginPrewarm(effect.endpoint, effect.id)) {
    jobs_[effect.id] = std::make_unique<PrewarmJob>(*this, effect.endpoint, effect.id, *order);
    if (order->cause == journal::PrewarmCause::Renew &&
        !setup()->keys.stillAdmits(static_cast<const ClientRequest&>(*order->request).key)) {
      jobs_[effect.id]->cancel(); // Nothing has left yet.
    }
  }
}

void Worker::wake(router::CallId id) {
  if (const auto call = calls_.find(id); call != calls_.end()) {
    call->second->wake();
  }
}

void Worker::onJobEnded(router::WarmerId id) {
  loop_.dispose(std::move(jobs_.extract(id).mapped()));
}

void Worker::stop() {
  stopped_ = true;
  // A client is told of its call's end only once that is synced.
  for (const auto& [id, call] : decltype(calls_)(calls_)) {
    call->stop();
  }
  close_if_quiet_.runSoon();
}

void Worker::forget(router::CallId id) {
  calls_.erase(id);
  if (stopped_ && !closed_) {
    close_if_quiet_.runSoon();
  }
}

void Worker::close() {
  closed_ = true;
  server_.closeAll();
  while (!jobs_.empty()) {
    jobs_.begin()->second->cancel();
  }
  loop_.stop();
}

bool Worker::mayLog(journal::Code code) {
  const MonoTime now = net::now();
  MonoTime& quiet_until = quiet_until_[static_cast<size_t>(code)];
  if (now < quiet_until) {
    return false;
  }
  quiet_until = now + std::chrono::seconds(1);
  return true;
}

} // namespace warmgate::gateway
