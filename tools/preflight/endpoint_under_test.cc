#include "tools/preflight/endpoint_under_test.h"

#include <algorithm>

namespace warmgate::preflight {

Fetched EndpointUnderTest::fetch(http::Request request) {
  return session.fetch(upstream.pool, std::move(request), options.timeout);
}

std::vector<Fetched> EndpointUnderTest::fetchAll(std::vector<http::Request> requests) {
  std::vector<trial::Session::Request> batch;
  for (http::Request& request : requests) {
    batch.push_back({&upstream.pool, std::move(request)});
  }
  return session.fetchAll(std::move(batch), requests.size(), options.timeout);
}

http::Request EndpointUnderTest::call(router::Api api, std::string body) const {
  return upstream.post(settings().url.apiTarget(dialectOf(api).path), std::move(body));
}

// A glob route uses the --model names that it matches, or else one model that the endpoint lists. A
// metered endpoint costs money, so its model is never guessed.
std::set<std::string> EndpointUnderTest::modelsFor(const config::Route& route,
                                                   const config::Config& config) const {
  if (const std::string& renamed = route.modelAt(position); !renamed.empty() || !route.isGlob()) {
    return {renamed.empty() ? route.model : renamed};
  }
  const auto is_routed = [&](const std::string& name) {
    return config.findRoute(name) == route.sides().data();
  };
  std::set<std::string> names;
  std::ranges::copy_if(options.models, std::inserter(names, names.end()), is_routed);
  if (names.empty() && models && !settings().metered) {
    std::ranges::copy_if(*models, std::inserter(names, names.end()), is_routed);
    return names.empty() ? names : std::set{*names.begin()};
  }
  return names;
}

bool EndpointUnderTest::note(Check check) {
  if (session.interrupted()) {
    return false;
  }
  check.model = model;
  const Status status = checks.emplace_back(std::move(check)).status;
  return status == Status::Passed || status == Status::Warning;
}

std::string describe(const EndpointUnderTest& tested, const Fetched& fetched) {
  const auto body = trial::bodyOf(fetched, tested.settings().api_key);
  return body ? "status " + std::to_string(fetched->head.status) : body.error();
}

} // namespace warmgate::preflight
