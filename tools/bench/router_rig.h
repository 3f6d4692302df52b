#pragma once

#include <memory>
#include <random>
#include <string>

#include "router/protocol/request.h"
#include "router/protocol/scan/scan.h"
#include "router/router.h"
#include "tools/bench/static_members.h"

namespace warmgate::bench {

inline const router::Hasher& hasher() {
  static const router::Hasher keyed("a seed for benchmarks");
  return keyed;
}

// An agent's body of about `bytes`, with a system text that all share. Bodies of one `conversation`
// start alike.
inline std::string agentBody(size_t bytes, uint64_t conversation) {
  constexpr size_t kSystemLines = 24;
  constexpr size_t kMostLines = 40;
  std::mt19937_64 random(conversation);
  std::string body = R"({"model":"m","messages":[{"role":"system","content":")";
  for (size_t line = 0; line < kSystemLines; ++line) {
    body += R"(Read the code, and then make the test pass.\n)";
  }
  for (bool is_user = true; body.size() < bytes; is_user = !is_user) {
    body += is_user ? R"("},{"role":"user","content":")" : R"("},{"role":"assistant","content":")";
    for (size_t lines = 1 + random() % kMostLines; lines > 0 && body.size() < bytes; --lines) {
      body += R"(  if row[\"größe\"] > )" + std::to_string(random()) + R"(:\n)";
    }
  }
  return body + R"("}]})";
}

struct PaddedRequest : router::Request {
  explicit PaddedRequest(std::string text) : padded(std::move(text)) {
    padded.append(router::kScanPadding, '\0');
    body = std::string_view(padded).substr(0, padded.size() - router::kScanPadding);
  }

  void scanAndHash() {
    scan = router::scanBody(api, body, hasher()).value();
    readPrompt({.model = scan.model}, hasher());
  }

  std::string padded;
};

inline std::shared_ptr<const router::Request> agentRequest(size_t bytes, uint64_t conversation) {
  auto request = std::make_shared<PaddedRequest>(agentBody(bytes, conversation));
  request->scanAndHash();
  return request;
}

// A router with one route, whose calls end in the order in which they came.
class RouterRig {
public:
  RouterRig(size_t endpoints, size_t max_in_flight) {
    config_.endpoints.resize(endpoints);
    config::Route& route = config_.routes.emplace_back();
    route.model = "m";
    route.queue = {.max_waiting = SIZE_MAX / 2, .max_wait = std::chrono::hours(24)};
    for (size_t id = 0; id < endpoints; ++id) {
      config_.endpoints[id].name = "engine-" + std::to_string(id);
      config_.endpoints[id].max_in_flight = max_in_flight;
      route.endpoints.push_back(id);
    }
    route_ = router::unowned(route);
    router_ = std::make_unique<router::Router>();
    router::configureByPosition(*router_, config_);
    router_->advanceTo(now_ += std::chrono::hours(1));
    for (size_t id = 0; id < endpoints; ++id) {
      router_->observe(id, {});
    }
  }

  router::Decision arrive(std::shared_ptr<const router::Request> request) {
    router_->advanceTo(now_ += std::chrono::microseconds(100));
    return router_->arrive({.id = ++last_, .route = route_, .request = std::move(request)});
  }

  void finishOldest() {
    router_->finish(++last_finished_, {});
    router_->takeEffects();
  }

  router::Members members() const { return router::membersByPosition(config_); }
  void setMembers(const router::Members& members) {
    router_->setMembers(members);
    router_->takeEffects();
  }
  void dropUnused() { router_->dropUnused(); }

  size_t calls() const { return last_ - last_finished_; }

private:
  config::Config config_;
  std::shared_ptr<const config::Route> route_;
  std::unique_ptr<router::Router> router_;
  MonoTime now_;
  router::CallId last_ = 0;
  router::CallId last_finished_ = 0;
};

} // namespace warmgate::bench
