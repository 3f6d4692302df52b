#include "tools/preflight/preflight.h"

#include <algorithm>
#include <set>

#include <fmt/core.h>

#include "config/base/text.h"
#include "gateway/upstream/llama_props.h"
#include "gateway/upstream/model_list.h"
#include "gateway/upstream/engine_metrics.h"
#include "tools/preflight/model_checks.h"
#include "tools/preflight/ring.h"

namespace warmgate::preflight {
namespace {

using config::EngineKind;
using Fetched = Subject::Fetched;

Check reachCheck(const Subject& subject, const Fetched& listed) {
  if (!listed && !listed.error().in_tls_handshake) {
    return {"reach", Status::Failed, describe(subject, listed),
            listed.error().sent
                ? "Check that url has the right port and scheme, and see the engine's log"
                : "Check url, that the engine is running, and that it listens beyond its own "
                  "machine (--host 0.0.0.0)"};
  }
  if (listed && gateway::saysLoading(*listed)) {
    return {"reach", Status::Failed, "it is still loading its model",
            "Try again when it has started"};
  }
  if (listed && listed->head.status >= 500) {
    return {"reach", Status::Failed, "GET /v1/models got " + describe(subject, listed),
            "See the engine's log: Warmgate sends it no call while this check fails"};
  }
  return {"reach", Status::Passed, "it accepts connections"};
}

Check tlsCheck(const Subject& subject, const Fetched& listed) {
  const config::Endpoint& endpoint = subject.settings();
  if (!listed) {
    return {"tls", Status::Failed, describe(subject, listed),
            "Set ca to the authority that signed its certificate, and use a name that the "
            "certificate has; if it has no TLS, write http://"};
  }
  if (!endpoint.url.https && !endpoint.api_key.empty() && !endpoint.url.address.isLoopback()) {
    return {"tls", Status::Warning, "its key crosses the network in plain text",
            "Use https://, unless that network is private"};
  }
  return {"tls", Status::Passed,
          endpoint.url.https ? "its certificate is valid" : "it is not used"};
}

bool refusesKey(const Fetched& fetched) {
  return fetched && (fetched->head.status == 401 || fetched->head.status == 403);
}

Check credentialCheck(const Subject& subject, bool refused, const config::Config& config) {
  const config::Endpoint& endpoint = subject.settings();
  if (!refused) {
    return {"credential", Status::Passed,
            endpoint.api_key.empty() ? "it asks for none" : "it does not refuse the key"};
  }
  if (!endpoint.api_key.empty()) {
    return {"credential", Status::Failed, "it refuses the key",
            fmt::format("Put a key that it knows in {}", endpoint.api_key_env)};
  }
  if (config::isHosted(endpoint.engine) && config.keys.empty()) {
    return {"credential", Status::Skipped, "it gets each client's own key, and preflight has none",
            "Set api_key_env to check the rest"};
  }
  return {"credential", Status::Failed, "it wants a key",
          "Set api_key_env to the variable that holds its --api-key"};
}

// Finds out what the gateway's probes would. False if the server wants a key for that.
bool identify(Subject& subject, const http::Response& listed) {
  const gateway::ModelList list = gateway::ModelList::parse(listed.body);
  const config::Url& url = subject.settings().url;
  subject.models = list.names;
  if (config::isHosted(subject.engine)) {
    return true;
  }
  const Fetched props = subject.fetch(subject.upstream.get(url.rootTarget("/props")));
  subject.slots = props ? gateway::LlamaProps::of(*props).slots : 0;
  subject.engine = subject.slots > 0 ? EngineKind::LlamaCpp : list.engine;
  if (subject.slots > 0) {
    const Fetched action =
        subject.fetch(subject.upstream.post(url.rootTarget(gateway::kUnknownSlotAction), "{}"));
    subject.saves_slots = action && gateway::savesSlots(*action);
  }
  // llama-server lists its model to anyone.
  return !refusesKey(props) || props->head.headers.find("server") != "llama.cpp";
}

Check engineCheck(Subject& subject) {
  const EngineKind seen = subject.engine;
  const EngineKind declared = subject.settings().engine;
  if (declared != EngineKind::Auto && declared != seen) {
    const bool is_unknown = seen == EngineKind::Generic;
    subject.engine = declared;
    subject.slots = 0;
    return {"engine",
            is_unknown || declared == EngineKind::Generic ? Status::Warning : Status::Failed,
            fmt::format("the config says {}, and it {}", name(declared),
                        is_unknown ? "does not show that" : fmt::format("is {}", name(seen))),
            "Remove the endpoint's engine setting, or correct it"};
  }
  if (config::isPagedEngine(seen)) {
    const Fetched page =
        subject.fetch(subject.upstream.get(subject.settings().url.rootTarget("/metrics")));
    if (!page || !router::EngineMetrics::parse(page->body).kv) {
      return {"engine", Status::Warning,
              fmt::format("{}, but its /metrics does not show its load", name(seen)),
              seen == EngineKind::Sglang ? "Start SGLang with --enable-metrics"
                                         : "Start vLLM without --disable-log-stats"};
    }
  }
  return {"engine", Status::Passed,
          subject.slots > 0 ? fmt::format("{}, {} slots", name(seen), subject.slots)
                            : std::string(name(seen))};
}

void checkRoutes(Subject& subject, size_t position, const config::Config& config,
                 const trial::Progress& progress) {
  std::set<std::string> checked;
  for (const config::Route& route : config.routes) {
    if (std::ranges::count(route.allEndpoints(), position) == 0) {
      continue;
    }
    const std::set<std::string> models = subject.modelsFor(route, position, config);
    if (models.empty()) {
      subject.model = route.model;
      subject.note({"model", Status::Skipped,
                    fmt::format("the route {} names no one model", config::quote(route.model)),
                    subject.settings().metered
                        ? "Name one with --model, and allow its cost with --spend"
                        : "Name one with --model"});
    }
    for (const std::string& model : models) {
      if (checked.insert(model).second && !subject.session.interrupted()) {
        subject.model = model;
        checkModel(subject, route, progress);
      }
    }
  }
}

bool checkServer(Subject& subject, const config::Config& config) {
  const Fetched listed =
      subject.fetch(subject.upstream.get(subject.settings().url.apiTarget("/v1/models")));
  return subject.note(reachCheck(subject, listed)) && subject.note(tlsCheck(subject, listed)) &&
         subject.note(
             credentialCheck(subject, refusesKey(listed) || !identify(subject, *listed), config)) &&
         subject.note(engineCheck(subject));
}

} // namespace

Report run(trial::Session& session, const gateway::Setup& setup, const Options& options,
           const trial::Progress& progress) {
  Report report{.config_digest = setup.config.digest};
  std::map<size_t, Subject> subjects; // By position.
  for (size_t position = 0; position < setup.ids.size() && !session.interrupted(); ++position) {
    const gateway::Site& site = setup.site(setup.ids[position]);
    if (!config::globMatches(options.only, site.settings.name)) {
      continue;
    }
    progress("checking " + site.settings.name);
    Subject& subject = subjects.try_emplace(position, session, site, options).first->second;
    subject.is_reachable = checkServer(subject, setup.config);
    const bool needs_a_partner =
        subject.engine == EngineKind::Sglang && site.settings.role != config::Role::Both;
    if (subject.is_reachable && !needs_a_partner) {
      checkRoutes(subject, position, setup.config, progress);
    } else if (subject.is_reachable && !options.ring) {
      subject.note(
          {"calls", Status::Skipped, "it takes only hand-offs", "Add --ring to send them"});
    }
  }
  if (options.ring) {
    checkRing(subjects, setup.config, progress);
  }
  for (auto& [position, subject] : subjects) {
    report.endpoints.push_back(
        {subject.settings().name, subject.settings().location(), std::move(subject.checks)});
  }
  report.interrupted = session.interrupted();
  return report;
}

} // namespace warmgate::preflight
