#include "gateway/engines/prober.h"

#include <spdlog/spdlog.h>

#include "router/api/json_reader.h"

namespace warmgate::gateway {
namespace {

using config::EngineKind;
using journal::EndpointState;

constexpr int kFailuresToEject = 2;
constexpr int64_t kMaxSlots = 4096;
// An engine that is starting should not stay unused for a whole interval.
constexpr Duration kMaxIntervalUnlessUp = std::chrono::seconds(1);

// A probe's answer needs no work, so it gets no more time than a connection does.
http::Origin impatient(http::Origin origin) {
  origin.timeouts.first_byte = origin.timeouts.idle = origin.timeouts.connect;
  return origin;
}

bool saysLoading(const http::Response& response) {
  return response.head.status == 503 && response.body.find("Loading model") != std::string::npos;
}

} // namespace

Prober::Prober(net::EventLoop& loop, Services& services, router::EndpointId endpoint,
               http::Origin origin, std::function<void()> on_first_result)
    : services_(services),
      upstream_(loop, endpoint, services.config->endpoints[endpoint], impatient(std::move(origin))),
      on_first_result_(std::move(on_first_result)), next_probe_(loop, [this](short) { probe(); }),
      seen_{.engine = upstream_.settings.engine} {
  next_probe_.runSoon();
}

void Prober::probe() {
  const bool known_generic =
      upstream_.settings.engine == EngineKind::Generic ||
      (seen_.engine == EngineKind::Generic && reported_ == EndpointState::Up);
  if (known_generic) {
    askForModels();
  } else {
    ask(upstream_.get(upstream_.settings.url.rootTarget("/props")), &Prober::onProps);
  }
}

void Prober::ask(http::Request request, Step next) {
  fetch_.emplace(upstream_.pool, std::move(request), [this, next](const auto& response) {
    if (response && saysLoading(*response)) {
      report(EndpointState::Loading);
    } else if (response) {
      (this->*next)(*response);
    } else if (next == &Prober::onProps && seen_.engine != EngineKind::LlamaCpp &&
               response.error().kind != http::Failure::Kind::TimedOut) {
      onProps({}); // Some servers hang up on a path that they do not know.
    } else {
      onFailure(response.error().cause);
    }
  });
}

void Prober::askForModels() {
  ask(upstream_.get(upstream_.settings.url.apiTarget("/v1/models")), &Prober::onModels);
}

void Prober::onProps(const http::Response& response) {
  int64_t slots = 0;
  std::string marker;
  router::readJson(response.body, [&](const router::JsonField& field) {
    if (field.path == "total_slots") {
      slots = std::min(field.count().value_or(0), kMaxSlots);
    } else if (field.path == "media_marker") {
      marker = field.text;
    }
  });
  if (response.head.status >= 500 && seen_.slots > 0) {
    onFailure(fmt::format("/props got status {}", response.head.status));
    return;
  }
  if (!response.head.succeeded() || slots == 0) {
    const bool is_llama = response.head.headers.find("server") == "llama.cpp";
    if (is_llama && response.head.status == 401 && !std::exchange(warned_of_key_, true)) {
      spdlog::warn("endpoint {}: llama-server wants a key, so its slots cannot be managed; "
                   "set api_key_env",
                   upstream_.settings.name);
    }
    const bool declared = upstream_.settings.engine == EngineKind::LlamaCpp;
    seen_ = {.engine = declared ? EngineKind::LlamaCpp : EngineKind::Generic,
             .restarted = seen_.restarted || seen_.slots > 0};
    askForModels();
    return;
  }

  // Without a marker, any outage may have been a restart.
  const bool same_process = marker == process_marker_ &&
                            static_cast<size_t>(slots) == seen_.slots &&
                            (!marker.empty() || reported_ == EndpointState::Up);
  if (same_process && !seen_.restarted) {
    report(EndpointState::Up);
    return;
  }
  process_marker_ = marker;
  seen_ = {.engine = EngineKind::LlamaCpp, .slots = static_cast<size_t>(slots), .restarted = true};
  ask(upstream_.post(upstream_.settings.url.rootTarget("/slots/0?action=none"), "{}"),
      &Prober::onSlotAction);
}

// Without --slot-save-path the server refuses every action as unsupported; with it, only this one
// as unknown.
void Prober::onSlotAction(const http::Response& response) {
  seen_.saves_slots = response.head.status == 400;
  askForModels();
}

void Prober::onModels(const http::Response& response) {
  if (response.head.status >= 500) {
    onFailure(fmt::format("its health check got status {}", response.head.status));
    return;
  }
  services_.models.learn(upstream_.id, response.body);
  report(EndpointState::Up);
}

void Prober::onFailure(std::string_view cause) {
  if (++failures_in_a_row_ < kFailuresToEject && reported_ == EndpointState::Up) {
    next_probe_.runAfter(std::min(upstream_.settings.health_interval, kMaxIntervalUnlessUp));
  } else {
    report(EndpointState::Down, cause);
  }
}

void Prober::report(EndpointState state, std::string_view cause) {
  const config::Endpoint& endpoint = upstream_.settings;
  const bool up = state == EndpointState::Up;
  failures_in_a_row_ = up ? 0 : failures_in_a_row_;
  next_probe_.runAfter(up ? endpoint.health_interval
                          : std::min(endpoint.health_interval, kMaxIntervalUnlessUp));
  if (state == reported_ && !(up && seen_.restarted)) {
    return;
  }

  const std::string_view engine = seen_.engine == EngineKind::Auto ? "" : name(seen_.engine);
  services_.journal.append(journal::EndpointChanged{endpoint.name, state, engine});
  if (up) {
    spdlog::info("endpoint {} is up: {}{}", endpoint.name, engine,
                 seen_.slots > 0 ? fmt::format(", {} slots", seen_.slots) : "");
  } else {
    spdlog::warn("endpoint {} is {}{}{}", endpoint.name, name(state), cause.empty() ? "" : ": ",
                 cause);
  }
  seen_.state = state;
  services_.router->observe(upstream_.id, seen_);
  seen_.restarted = seen_.restarted && !up;
  if (!std::exchange(reported_, state)) {
    on_first_result_();
  }
}

} // namespace warmgate::gateway
