#pragma once

#include <memory>
#include <set>
#include <string>
#include <vector>

#include "gateway/host/upstream.h"
#include "tools/preflight/preflight.h"

namespace warmgate::preflight {

using Fetched = trial::Session::Fetched;

inline bool succeeded(const Fetched& fetched) {
  return fetched && fetched->head.succeeded();
}

// An endpoint under test, and what has been learned of it.
struct EndpointUnderTest {
  EndpointUnderTest(trial::Session& in, const gateway::Host& host, size_t its_position,
                    const Options& given)
      : session(in), options(given), position(its_position), upstream(in.loop(), host),
        engine(host.settings.engine) {}

  const config::Endpoint& settings() const { return upstream.settings; }
  const config::EngineProfile& profile() const { return config::profileOf(engine); }
  Fetched fetch(http::Request request);
  // Fetches a path under the server's root, such as /metrics.
  Fetched get(std::string_view path) {
    return fetch(upstream.get(settings().url.rootTarget(path)));
  }
  // Sends all the requests at once.
  std::vector<Fetched> fetchAll(std::vector<http::Request> requests);
  http::Request call(router::Api api, std::string body) const;
  // The model names to test for a route that uses this endpoint.
  std::set<std::string> modelsFor(const config::Route& route, const config::Config& config) const;
  // Records a check. Returns false if it failed or was skipped.
  bool note(Check check);

  trial::Session& session;
  const Options& options;
  const size_t position; // Of its endpoint in the config.
  gateway::Upstream upstream;
  config::EngineKind engine;
  size_t slots = 0;
  bool saves_slots = false;
  std::shared_ptr<const router::ModelNames> models; // Null if it lists none.
  std::string model;                                // The one being checked, if any.
  std::vector<Check> checks;
  bool is_reachable = false;
};

// A response's status and the start of its body, or why none came. The API key is masked.
std::string describe(const EndpointUnderTest& tested, const Fetched& fetched);

} // namespace warmgate::preflight
