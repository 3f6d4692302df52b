#include "gateway/upstream/health_checker.h"

#include <spdlog/spdlog.h>

#include "config/base/text.h"
#include "gateway/upstream/llama_props.h"
#include "gateway/upstream/ollama.h"

namespace warmgate::gateway {
namespace {

using config::EngineKind;
using journal::EndpointState;

constexpr std::string_view kHealthPage = "/health";
constexpr int kFailuresToEject = 2;
// An engine that is starting should not stay unused for a whole interval.
constexpr Duration kMaxIntervalUnlessUp = std::chrono::seconds(1);
// Calls wait on a report that memory is full, so near that point reports must be fresh.
constexpr Duration kMaxIntervalNearFull = std::chrono::milliseconds(250);
constexpr double kNearFull = 0.8;

// A page that is missing or refused says something. One that failed leaves what is known as it was.
bool isAnswer(const http::Response& response) {
  const int status = response.head.status;
  return status != 0 && status != 429 && status < 500;
}

// A probe's answer needs no work, so it gets no more time than a connection does.
Host withShortTimeouts(Host host) {
  config::Timeouts& timeouts = host.origin.timeouts;
  timeouts.first_byte = timeouts.idle = timeouts.connect;
  return host;
}

} // namespace

HealthChecker::HealthChecker(net::EventLoop& loop, Services& services,
                             std::shared_ptr<const Host> host, OnNews on_news)
    : loop_(loop), services_(services), on_news_(std::move(on_news)),
      next_probe_(loop, [this](short) { probe(); }), seen_{.engine = host->settings.engine} {
  update(std::move(host));
}

void HealthChecker::update(std::shared_ptr<const Host> host) {
  if (host == host_) {
    return;
  }
  host_ = std::move(host);
  fetch_.reset();
  upstream_ = std::make_unique<Upstream>(loop_, withShortTimeouts(*host_));
  next_probe_.cancel();
  next_probe_.runSoon();
}

void HealthChecker::probe() {
  host_->status->takeHeard();
  if (host_->settings.presence == config::Presence::Vacant) {
    report(EndpointState::Down, "discovery has found no engine");
    return;
  }
  if (host_->settings.presence == config::Presence::Unready) {
    report(EndpointState::Loading, "Kubernetes says that it is not ready");
    return;
  }
  const bool has_no_slots = (!detectsEngine() && !upstream_->settings.profile().has_slots) ||
                            (!engine().has_slots && reported_ == EndpointState::Up);
  if (has_no_slots) {
    askForModels();
  } else {
    getPage("/props", &HealthChecker::onProps);
  }
}

void HealthChecker::ask(http::Request request, Step next) {
  fetch_.emplace(upstream_->pool, std::move(request), [this, next](const auto& response) {
    if (response && saysLoading(*response)) {
      report(EndpointState::Loading);
    } else if (response) {
      (this->*next)(*response);
    } else {
      onNoResponse(response.error(), next);
    }
  });
}

void HealthChecker::onNoResponse(const http::Failure& failure, Step next) {
  using enum http::Failure::Kind;
  // A server with few threads may be too busy answering calls to answer a probe.
  if (failure.kind == Exhausted || (failure.kind == TimedOut && host_->status->takeHeard())) {
    probeAgainSoon();
  } else if (next == &HealthChecker::onProps && !engine().has_slots && failure.sent &&
             failure.kind != TimedOut) {
    onProps({}); // Some servers hang up on a path that they do not know.
  } else if (next != &HealthChecker::onProps && next != &HealthChecker::onSlotAction &&
             next != &HealthChecker::onModels && next != &HealthChecker::onReady && failure.sent) {
    (this->*next)({}); // It has passed its health check, and can serve without this page.
  } else {
    onFailure(failure.cause, failure.is_silence ? Trouble::Silence : Trouble::Error);
  }
}

void HealthChecker::probeAgainSoon() {
  next_probe_.runAfter(std::min(host_->settings.health_interval, kMaxIntervalUnlessUp));
}

void HealthChecker::getPage(std::string_view path, Step next) {
  ask(upstream_->get(upstream_->settings.url.rootTarget(path)), next);
}

void HealthChecker::askForModels(std::string_view after) {
  if (after.empty()) {
    list_ = {};
  }
  const std::string target =
      fmt::format("/v1/models{}{}", after.empty() ? "" : "?after_id=", after);
  ask(upstream_->get(upstream_->settings.url.apiTarget(target)), &HealthChecker::onModels);
}

void HealthChecker::onProps(const http::Response& response) {
  const LlamaProps props = LlamaProps::of(response);
  props_want_key_ = response.head.status == 401;
  if (response.head.status >= 500 && seen_.slots > 0) {
    onFailure(fmt::format("/props got status {}", response.head.status));
    return;
  }
  if (props.slots == 0) {
    const bool is_llama = response.head.headers.find("server") == "llama.cpp";
    if (is_llama && response.head.status == 401 && !std::exchange(warned_of_key_, true)) {
      spdlog::warn("endpoint {}: llama-server wants a key, so its slots cannot be managed; "
                   "set api_key_env",
                   upstream_->settings.name);
    }
    const EngineKind usual = detectsEngine() ? EngineKind::Generic : upstream_->settings.engine;
    seen_ = {.engine = props.is_router ? EngineKind::LlamaRouter : usual,
             .restarted = seen_.restarted || seen_.slots > 0,
             .models = seen_.models};
    askForModels();
    return;
  }

  // Without a marker, any outage may have been a restart.
  const bool same_process = props.process_marker == process_marker_ && props.slots == seen_.slots &&
                            (!process_marker_.empty() || reported_ == EndpointState::Up);
  if (same_process && !seen_.restarted) {
    // It unloads its model and its slots as it falls asleep.
    seen_.restarted = !std::exchange(seen_.is_asleep, props.is_asleep) && props.is_asleep;
    report(EndpointState::Up);
    return;
  }
  process_marker_ = props.process_marker;
  seen_ = {.engine = EngineKind::LlamaCpp,
           .slots = props.slots,
           .restarted = true,
           .context_tokens = props.context_tokens,
           .pins_every_api = props.pins_every_api};
  ask(upstream_->post(upstream_->settings.url.rootTarget(kUnknownSlotAction), "{}"),
      &HealthChecker::onSlotAction);
}

void HealthChecker::onSlotAction(const http::Response& response) {
  seen_.saves_slots = savesSlots(response);
  askForModels();
}

void HealthChecker::onModels(const http::Response& response) {
  if (response.head.status >= 500) {
    // From 502 up, a proxy or the server itself says that it is out of service.
    onFailure(fmt::format("its health check got status {}", response.head.status),
              response.head.status <= 501 ? Trouble::ErrorInList : Trouble::Error);
    return;
  }
  const bool key_refused = response.head.status == 401 && !upstream_->settings.api_key.empty();
  if (key_refused && !std::exchange(warned_of_key_, true)) {
    spdlog::warn("endpoint {}: it refuses the key in {}", upstream_->settings.name,
                 upstream_->settings.api_key_source);
  }
  // llama-server lists its models to anyone, and its /props tells whether it wants a key.
  seen_.takes_own_requests = response.head.status != 401 && response.head.status != 403 &&
                             !(props_want_key_ && upstream_->settings.api_key.empty());
  if (const std::string last = list_.addPage(response.body); !last.empty()) {
    askForModels(last);
    return;
  }
  if (const auto names = list_.names(); !names || !seen_.models || *names != *seen_.models) {
    seen_.models = names;
  }
  host_->status->setModels(std::make_shared<const ModelCards>(std::move(list_.cards)));
  seen_.context_tokens = seen_.slots > 0 ? seen_.context_tokens : list_.context_tokens;
  const bool goes_by_list = seen_.engine == EngineKind::Generic || engine().is_paged;
  if (detectsEngine() && goes_by_list && seen_.models) {
    seen_.engine = list_.engine;
  }
  if (detectsEngine() && seen_.engine == EngineKind::Generic && reported_ != EndpointState::Up &&
      !upstream_->settings.isThirdParty()) {
    getPage(kOllamaPage, &HealthChecker::onVersion);
  } else {
    askIfReady();
  }
}

void HealthChecker::onVersion(const http::Response& response) {
  seen_.engine = isOllama(response) ? EngineKind::Ollama : seen_.engine;
  askIfReady();
}

// An engine goes on listing its models while it starts, drains or has died.
void HealthChecker::askIfReady() {
  if (!engine().ready_page.empty()) {
    getPage(engine().ready_page, &HealthChecker::onReady);
  } else if (list_.may_be_dynamo && !upstream_->settings.isThirdParty()) {
    getPage("/metrics", &HealthChecker::onMetrics);
  } else {
    seen_.kv.reset();
    is_asleep_ = false;
    has_new_layout_ = std::exchange(layout_, EngineLayout()) != EngineLayout();
    report(EndpointState::Up);
  }
}

void HealthChecker::onReady(const http::Response& response) {
  const bool is_only_health = engine().ready_page == kHealthPage;
  if (response.head.status == 404 && !is_only_health) {
    getPage(kHealthPage, &HealthChecker::onOlderReady);
  } else if (response.head.status >= 500 && is_only_health) {
    onFailure(fmt::format("/health got status {}", response.head.status));
  } else {
    onOlderReady(response);
  }
}

// An older SGLang generates a token for this page, so under load it may not answer in time.
void HealthChecker::onOlderReady(const http::Response& response) {
  if (response.head.status >= 500) {
    report(EndpointState::Loading, "it says that it is not ready");
  } else {
    getPage("/metrics", &HealthChecker::onMetrics);
  }
}

void HealthChecker::onMetrics(const http::Response& response) {
  EngineMetrics metrics = EngineMetrics::parse(response.body, upstream_->settings.rank);
  is_asleep_ = isAnswer(response) ? metrics.is_asleep : is_asleep_;
  if (is_asleep_) {
    seen_.restarted = true; // It has dropped its cache.
    report(EndpointState::Loading, "it has been put to sleep");
    return;
  }
  seen_.kv = metrics.kv;
  seen_.cache_tokens = metrics.worker_tokens;
  // Behind a full batch of unstreamed calls, nothing else shows that the engine is alive.
  seen_.is_working = metrics.kv && metrics.kv->waiting > 0 && metrics_.output_tokens &&
                     metrics.output_tokens > metrics_.output_tokens;
  // If the metrics cannot show restarts, assume that any outage was one.
  const bool has_sign = metrics.canShowRestarts() && metrics_.canShowRestarts();
  seen_.restarted = seen_.restarted || metrics.showsRestartSince(metrics_) ||
                    (reported_ != EndpointState::Up && !has_sign);
  if (metrics.canShowRestarts()) {
    // A URL that leads to several processes would otherwise seem to restart all the time.
    metrics.started_at = std::max(metrics.started_at, metrics_.started_at);
    metrics_ = metrics;
  }
  needs_layout_ = needs_layout_ || reported_ != EndpointState::Up || seen_.restarted ||
                  metrics.ranks > ranks_in_metrics_;
  if (engine().layout_page.empty() || !needs_layout_ || !isAnswer(response)) {
    report(EndpointState::Up);
    return;
  }
  ranks_in_metrics_ = metrics.ranks;
  getPage(engine().layout_page, &HealthChecker::onLayout);
}

void HealthChecker::onLayout(const http::Response& response) {
  if (isAnswer(response)) {
    EngineLayout layout = EngineLayout::parse(response.body);
    layout.ranks = std::min(std::max(layout.ranks, ranks_in_metrics_), config::kMaxRanks);
    has_new_layout_ = std::exchange(layout_, layout) != layout;
    needs_layout_ = false;
  }
  report(EndpointState::Up);
}

void HealthChecker::onFailure(std::string_view cause, Trouble trouble) {
  if (++failures_in_a_row_ < kFailuresToEject && reported_ == EndpointState::Up) {
    probeAgainSoon();
  } else {
    seen_.may_serve = trouble == Trouble::ErrorInList;
    seen_.is_frozen = trouble == Trouble::Silence;
    report(EndpointState::Down, cause);
  }
}

Duration HealthChecker::intervalIn(EndpointState state) const {
  const Duration usual = upstream_->settings.health_interval;
  if (state != EndpointState::Up) {
    return std::min(usual, kMaxIntervalUnlessUp);
  }
  return seen_.kv && seen_.kv->usage >= kNearFull ? std::min(usual, kMaxIntervalNearFull) : usual;
}

void HealthChecker::report(EndpointState state, std::string_view cause) {
  const config::Endpoint& endpoint = upstream_->settings;
  const bool up = state == EndpointState::Up;
  failures_in_a_row_ = up ? 0 : failures_in_a_row_;
  next_probe_.runAfter(intervalIn(state));
  const bool repeats = state == reported_ && cause == host_->status->trouble();
  if (!up || state != reported_ || seen_.restarted) {
    host_->status->setTrouble(std::string(cause));
  }
  if (!up && !repeats) {
    spdlog::warn("endpoint {} is {}{}{}", endpoint.name, name(state), cause.empty() ? "" : ": ",
                 cause);
  }
  if (up && (state != reported_ || seen_.restarted)) {
    spdlog::info("endpoint {} is up: {}{}", endpoint.name, name(seen_.engine),
                 seen_.slots > 0 ? fmt::format(", {} slots", seen_.slots) : "");
  }
  seen_.state = state;
  router::HealthReport seen = seen_;
  seen.restarted = up && std::exchange(seen_.restarted, false);
  seen.is_working = host_->status->takeOutput() || seen.is_working;
  seen_.may_serve = seen_.is_frozen = seen_.is_working = false;
  services_.router.with(&Router::observe, upstream_->id, seen);
  const bool is_first = !std::exchange(reported_, state);
  if (is_first || has_new_layout_) {
    on_news_(std::exchange(has_new_layout_, false) ? layout_ : std::nullopt);
  }
}

void HealthChecker::reportEjection(const router::effect::ReportEjection& ejection) {
  if (reported_ != EndpointState::Up) {
    return;
  }
  const std::string cause = "it passes its health check, but " + ejection.cause;
  const std::string scope = ejection.model.empty() ? "" : " for " + config::quote(ejection.model);
  if (ejection.model.empty()) {
    host_->status->setTrouble(ejection.is_ejected ? cause : "");
  }
  if (ejection.is_ejected) {
    spdlog::warn("endpoint {} is down{}: {}", host_->settings.name, scope, cause);
  } else {
    spdlog::info("endpoint {} is up again{}, on trial", host_->settings.name, scope);
  }
}

} // namespace warmgate::gateway
