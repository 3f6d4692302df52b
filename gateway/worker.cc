#include "gateway/worker.h"

#include "gateway/call/call.h"
#include "gateway/engines/prewarm_job.h"
#include "gateway/engines/slot_copy_job.h"
#include "gateway/net/clock.h"

namespace warmgate::gateway {

using Kind = router::Effect::Kind;

Worker::Worker(router::WorkerId id, Services& services, const std::vector<http::Origin>& origins)
    : id_(id), services_(services),
      server_(loop_, [this](http::ServerStream& stream, MonoTime first_byte) {
        return std::make_unique<Call>(*this, stream, first_byte);
      }) {
  for (size_t i = 0; i < origins.size(); ++i) {
    upstreams_.emplace_back(loop_, i, services.config->endpoints[i], origins[i]);
  }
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
  Upstream& at = upstream(effect.endpoint);
  if (effect.kind == Kind::StartCopy) {
    jobs_[effect.id] = std::make_unique<SlotCopyJob>(
        *this, at, effect.id, services_.router->beginCopy(effect.endpoint, effect.id));
  } else if (const auto order = services_.router->beginPrewarm(effect.endpoint, effect.id)) {
    jobs_[effect.id] = std::make_unique<PrewarmJob>(*this, at, effect.id, *order);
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
