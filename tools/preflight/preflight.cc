#include "tools/preflight/preflight.h"

#include <algorithm>
#include <set>

#include <fmt/core.h>

#include "config/base/text.h"
#include "gateway/admin/reloader.h"
#include "gateway/discovery/discovery.h"
#include "gateway/upstream/engine_metrics.h"
#include "gateway/upstream/llama_props.h"
#include "gateway/upstream/model_list.h"
#include "gateway/upstream/ollama.h"
#include "tools/preflight/checks.h"

namespace warmgate::preflight {
namespace {

using config::EngineKind;

Check reachCheck(const EndpointUnderTest& tested, const Fetched& listed) {
  if (!listed && !listed.error().in_tls_handshake) {
    return {"reach", Status::Failed, describe(tested, listed),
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
    return {"reach", Status::Failed, "GET /v1/models got " + describe(tested, listed),
            "See the engine's log: Warmgate sends it no call while this check fails"};
  }
  return {"reach", Status::Passed, "it accepts connections"};
}

Check tlsCheck(const EndpointUnderTest& tested, const Fetched& listed) {
  const config::Endpoint& endpoint = tested.settings();
  if (!listed) {
    return {"tls", Status::Failed, describe(tested, listed),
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

Check credentialCheck(const EndpointUnderTest& tested, bool refused, const config::Config& config) {
  const config::Endpoint& endpoint = tested.settings();
  if (!refused) {
    return {"credential", Status::Passed,
            endpoint.api_key.empty() ? "it asks for none" : "it does not refuse the key"};
  }
  if (!endpoint.api_key.empty()) {
    return {"credential", Status::Failed, "it refuses the key",
            fmt::format("Put a key that it knows in {}", endpoint.api_key_source)};
  }
  if (endpoint.profile().isHosted() && config.keys.empty()) {
    return {"credential", Status::Skipped, "it gets each client's own key, and preflight has none",
            "Set api_key_env to check the rest"};
  }
  return {"credential", Status::Failed, "it wants a key",
          "Set api_key_env to the variable that holds its --api-key"};
}

// Identifies the engine as the gateway's probes would. False if the server demands a key.
bool identify(EndpointUnderTest& tested, const http::Response& listed) {
  gateway::ModelList list;
  list.addPage(listed.body);
  const config::Url& url = tested.settings().url;
  tested.models = list.names();
  if (tested.profile().isHosted()) {
    return true;
  }
  const Fetched props = tested.get("/props");
  const auto llama = props ? gateway::LlamaProps::of(*props) : gateway::LlamaProps();
  tested.slots = llama.slots;
  tested.engine = llama.slots > 0   ? EngineKind::LlamaCpp
                  : llama.is_router ? EngineKind::LlamaRouter
                                    : list.engine;
  if (tested.engine == EngineKind::Generic && !tested.settings().isThirdParty()) {
    const Fetched version = tested.get(gateway::kOllamaPage);
    tested.engine = version && gateway::isOllama(*version) ? EngineKind::Ollama : tested.engine;
  }
  if (tested.slots > 0) {
    const Fetched action =
        tested.fetch(tested.upstream.post(url.rootTarget(gateway::kUnknownSlotAction), "{}"));
    tested.saves_slots = action && gateway::savesSlots(*action);
  }
  // llama-server lists its model to anyone.
  return !refusesKey(props) || props->head.headers.find("server") != "llama.cpp";
}

Check engineCheck(EndpointUnderTest& tested) {
  const EngineKind seen = tested.engine;
  const EngineKind declared = tested.settings().engine;
  if (declared != EngineKind::Auto && declared != seen) {
    const bool is_unknown = seen == EngineKind::Generic;
    tested.engine = declared;
    tested.slots = 0;
    return {"engine",
            is_unknown || declared == EngineKind::Generic ? Status::Warning : Status::Failed,
            fmt::format("the config says {}, and it {}", name(declared),
                        is_unknown ? "does not show that" : fmt::format("is {}", name(seen))),
            "Remove the endpoint's engine setting, or correct it"};
  }
  if (tested.profile().is_paged) {
    const Fetched page = tested.get("/metrics");
    if (!page || !gateway::EngineMetrics::parse(page->body).kv) {
      return {"engine", Status::Warning,
              fmt::format("{}, but its /metrics does not show its load", name(seen)),
              std::string(tested.profile().advice.no_metrics)};
    }
  }
  return {"engine", Status::Passed,
          tested.slots > 0 ? fmt::format("{}, {} slots", name(seen), tested.slots)
                           : std::string(name(seen))};
}

void checkRoutes(EndpointUnderTest& tested, const config::Config& config,
                 const trial::Progress& progress) {
  std::set<std::string> checked;
  for (const config::Route& route : config.routes) {
    if (std::ranges::count(route.allEndpoints(), tested.position) == 0) {
      continue;
    }
    const std::set<std::string> models = tested.modelsFor(route, config);
    if (models.empty()) {
      tested.model = route.model;
      tested.note({"model", Status::Skipped,
                   fmt::format("the route {} names no one model", config::quote(route.model)),
                   tested.settings().metered
                       ? "Name one with --model, and allow its cost with --spend"
                       : "Name one with --model"});
    }
    for (const std::string& model : models) {
      if (checked.insert(model).second && !tested.session.interrupted()) {
        tested.model = model;
        checkModel(tested, route, progress);
      }
    }
  }
}

bool checkServer(EndpointUnderTest& tested, const config::Config& config) {
  const Fetched listed =
      tested.fetch(tested.upstream.get(tested.settings().url.apiTarget("/v1/models")));
  return tested.note(reachCheck(tested, listed)) && tested.note(tlsCheck(tested, listed)) &&
         tested.note(
             credentialCheck(tested, refusesKey(listed) || !identify(tested, *listed), config)) &&
         tested.note(engineCheck(tested));
}

} // namespace

Result<std::shared_ptr<const gateway::ConfigSnapshot>> prepare(config::Config config) {
  return gateway::prepareSnapshot(std::move(config)).map([](auto snapshot) {
    const std::vector<config::Endpoint>& declared = snapshot->config.endpoints;
    net::EventLoop loop;
    gateway::Discovery discovery(loop, [] {});
    discovery.configure(snapshot->config);
    discovery.awaitFirstResults();
    gateway::HostGroups groups(declared.size());
    for (size_t position = 0; position < declared.size(); ++position) {
      for (const config::Endpoint& member : discovery.membersOf(declared[position])) {
        groups[position].push_back(
            std::make_shared<gateway::Host>(snapshot->hostFor(position, member)));
      }
    }
    snapshot->setHosts(std::move(groups));
    return snapshot;
  });
}

Report run(trial::Session& session, const gateway::ConfigSnapshot& snapshot, const Options& options,
           const trial::Progress& progress) {
  Report report{.config_digest = snapshot.config.digest};
  std::list<EndpointUnderTest> all_tested;
  for (size_t position = 0; position < snapshot.config.endpoints.size(); ++position) {
    for (const auto& host : snapshot.hostsAt({position})) {
      if (session.interrupted() || !config::globMatches(options.only, host->settings.name)) {
        continue;
      }
      progress("checking " + host->settings.name);
      EndpointUnderTest& tested = all_tested.emplace_back(session, *host, position, options);
      tested.is_reachable = checkServer(tested, snapshot.config);
      const bool needs_a_partner = tested.profile().hand_off == config::HandOff::Bootstrap &&
                                   host->settings.role != config::Role::Both;
      if (tested.is_reachable && !needs_a_partner) {
        checkRoutes(tested, snapshot.config, progress);
      } else if (tested.is_reachable && !options.ring) {
        tested.note(
            {"calls", Status::Skipped, "it takes only hand-offs", "Add --ring to send them"});
      }
    }
  }
  if (options.ring) {
    checkRing(all_tested, snapshot.config, progress);
  }
  for (EndpointUnderTest& tested : all_tested) {
    report.endpoints.push_back(
        {tested.settings().name, tested.settings().location(), std::move(tested.checks)});
  }
  report.interrupted = session.interrupted();
  return report;
}

} // namespace warmgate::preflight
