#include "gateway/runtime/worker.h"

#include <spdlog/spdlog.h>

#include "gateway/net/clock.h"

namespace warmgate::gateway {

Worker::Worker(router::WorkerId id, Services& services, MakeCall make_call)
    : logs_each_call(spdlog::should_log(spdlog::level::debug)), id_(id), services_(services),
      server_(loop_, std::bind_front(make_call, std::ref(*this)),
              [this](std::string_view failed_handshake) {
                if (mayLog(journal::Code::Unauthorized)) {
                  spdlog::warn("{}", failed_handshake);
                }
              }) {}

const std::shared_ptr<const ConfigSnapshot>& Worker::snapshot() {
  const uint64_t version = services_.config.version();
  if (std::exchange(version_, version) == version) {
    return snapshot_;
  }
  // Keep the old hosts alive until `upstreams_` is rebuilt, so that no new host reuses the address
  // of an old key.
  const auto earlier = std::exchange(
      view_,
      std::make_shared<const View>(View{services_.config.current(), services_.config.hosts()}));
  snapshot_ = {view_, view_->snapshot.get()};
  std::map<const Host*, std::shared_ptr<Upstream>> kept;
  for (const auto& [id, host] : view_->hosts) {
    kept[host.get()] = std::move(upstreams_[host.get()]);
  }
  upstreams_ = std::move(kept);
  return snapshot_;
}

std::shared_ptr<const Host> Worker::host(router::EndpointId id, const ConfigSnapshot* own) {
  const bool is_from_before_reload = snapshot().get() != own && own != nullptr;
  const Host& latest = *view_->hosts.at(id);
  const auto as_it_was = is_from_before_reload ? own->hostNamed(latest.settings.name) : nullptr;
  return as_it_was && as_it_was->status == latest.status
             ? as_it_was
             : std::shared_ptr<const Host>(view_, &latest);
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

void Worker::cancelJob(router::WarmerId id) {
  if (const auto job = jobs_.find(id); job != jobs_.end()) {
    job->second->cancel();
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
