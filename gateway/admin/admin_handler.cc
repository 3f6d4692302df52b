#include "gateway/admin/admin_handler.h"

#include <algorithm>

#include <fmt/core.h>
#include <spdlog/spdlog.h>

#include "config/roles.h"
#include "config/text.h"
#include "gateway/admin/access.h"
#include "gateway/admin/pages.h"
#include "gateway/admin/snapshot.h"
#include "gateway/call/kept_request.h"
#include "router/api/json_reader.h"
#include "router/api/json_text.h"

namespace warmgate::gateway {
namespace {

using journal::Code;

constexpr size_t kMaxPinBytes = 8 * kMiB;
constexpr std::string_view kEndpoints = "/endpoints/";
constexpr std::string_view kJson = "application/json";

Snapshot takeSnapshot(Services& services, const Discovery& discovery) {
  Snapshot snapshot{.connections = services.entrance.served(),
                    .connections_refused = services.entrance.turnedAway(),
                    .reloads_applied = services.reloads_applied,
                    .reloads_rejected = services.reloads_rejected,
                    .config_digest = services.setup.current()->config.digest,
                    .journal = services.journal.stats()};
  snapshot.load = services.router->load();
  if (!snapshot.load.isConsistent()) {
    spdlog::error("internal: the waits by reason do not sum to the calls that are waiting");
  }
  for (const router::EndpointLoad& endpoint : snapshot.load.endpoints) {
    const auto site = services.setup.site(endpoint.id);
    snapshot.endpoints.push_back(
        {site->settings.location(), site->vitals->trouble(),
         site->settings.kv_events ? std::optional(site->vitals->kv_events) : std::nullopt});
  }
  snapshot.cluster = services.cluster;
  for (const auto& [host, name] : discovery.names()) {
    const auto found = discovery.addresses().find(host);
    snapshot.discovery.push_back(
        {host, found != discovery.addresses().end() ? found->second.size() : 0, name.trouble});
  }
  // Bodies that wait unread have not reached the router.
  const BufferBudget::Use buffers = services.buffers.use();
  snapshot.buffered_bytes = buffers.bytes;
  snapshot.router_locked = services.router.timeLocked();
  snapshot.load.waiting += buffers.waiting;
  snapshot.load.waiting_by_reason[static_cast<size_t>(Code::MemoryPressure)] += buffers.waiting;
  return snapshot;
}

} // namespace

void AdminHandler::onHead(http::RequestHead head) {
  if (answerProbe(services_, head, client_)) {
    return;
  }
  if (const auto allowed = checkAdminAccess(services_.setup.current()->config, head); !allowed) {
    sendError(client_, allowed.error());
  } else if (head.method == "POST" && head.path() == "/reload") {
    reload();
  } else if (head.method == "POST" && head.path().starts_with(kEndpoints)) {
    controlEndpoint(config::percentDecoded(head.path().substr(kEndpoints.size())));
  } else if (head.method == "POST" && head.path() == "/prewarm") {
    beginPin(head);
  } else if (head.method == "DELETE" && head.path() == "/prewarm") {
    const size_t dropped = services_.router->dropAddedPins();
    sendPage(client_, 200, kJson, fmt::format("{{\"dropped\":{}}}\n", dropped));
  } else if (isRead(head) && head.path() == "/v1/load") {
    sendPage(client_, 200, kJson, loadJson(takeSnapshot(services_, reloader_.discovery())));
  } else if (isRead(head) && head.path() == "/metrics") {
    sendPage(client_, 200, "text/plain; version=0.0.4; charset=utf-8",
             metricsText(takeSnapshot(services_, reloader_.discovery())));
  } else {
    sendError(client_,
              {Code::NotFound,
               "the admin port serves GET /v1/load, /metrics, /healthz and /readyz; POST /reload, "
               "/prewarm and /endpoints/NAME/drain, /resume or /role; and DELETE /prewarm"});
  }
}

void AdminHandler::reload() {
  const auto applied = reloader_.reload();
  if (!applied) {
    std::string message = "nothing has changed:";
    for (const config::Problem& problem : applied.error()) {
      message += "\n" + problem.text;
    }
    sendError(client_, {Code::InvalidRequest, message});
    return;
  }
  std::string warnings;
  for (const std::string& warning : applied->warnings) {
    warnings += (warnings.empty() ? "" : ",") + router::quoteJson(warning);
  }
  sendPage(client_, 200, kJson,
           fmt::format("{{\"digest\":\"{}\",\"warnings\":[{}]}}\n", applied->digest, warnings));
}

void AdminHandler::controlEndpoint(std::string_view action) {
  const std::string_view endpoint = action.substr(0, action.find('/'));
  action.remove_prefix(endpoint.size());
  const std::shared_ptr<const Setup> setup = services_.setup.current();
  if (setup->siteNamed(endpoint) == nullptr) {
    sendError(client_, {Code::NotFound, "no endpoint has that name; GET /v1/load lists them"});
    return;
  }
  if (action == "/role") {
    role_of_ = endpoint;
    return;
  }
  const bool drains = action == "/drain";
  if (!drains && action != "/resume") {
    sendError(client_, {Code::NotFound, "an endpoint takes /drain, /resume and /role"});
    return;
  }
  spdlog::info("endpoint {} is {} by an operator", endpoint, drains ? "drained" : "resumed");
  // Calls from before a reload may wait for the endpoint that had this name then.
  for (const auto& [id, each] : services_.setup.sites()) {
    if (each->settings.name == endpoint) {
      services_.setDrained(*each, drains);
    }
  }
  describeEndpoint(endpoint);
}

void AdminHandler::changeRole() {
  std::optional<std::string> wanted;
  const bool is_json = router::readJson(body_, [&wanted](const router::JsonField& field) {
    if (field.path == "role") {
      wanted = field.text;
    }
  });
  const std::shared_ptr<const Setup> setup = services_.setup.current();
  const Site* site = setup->siteNamed(role_of_);
  const auto role = is_json && wanted
                        ? config::parseRole(*wanted)
                        : fail(R"(the body must be JSON, such as {"role": "decode"})");
  const auto changed = role.and_then([&](config::Role to) -> Result<void> {
    return site != nullptr ? services_.router->setRole(site->id, to)
                           : fail("it has just been removed");
  });
  if (!changed) {
    sendError(client_, {Code::InvalidRequest, "its role stays as it is: " + changed.error()});
    return;
  }
  spdlog::info("endpoint {} is given the role {} by an operator", role_of_, name(*role));
  describeEndpoint(role_of_);
}

void AdminHandler::describeEndpoint(std::string_view endpoint) {
  const Snapshot snapshot = takeSnapshot(services_, reloader_.discovery());
  const auto load =
      std::ranges::find(snapshot.load.endpoints, endpoint, &router::EndpointLoad::name);
  sendPage(client_, 200, kJson, endpointJson(snapshot, load - snapshot.load.endpoints.begin()));
}

void AdminHandler::beginPin(const http::RequestHead& head) {
  if (const auto text = head.headers.find("x-warmgate-prefix")) {
    const auto hint = router::PrefixHint::parse(*text);
    if (!hint || hint->off) {
      sendError(client_, {Code::InvalidRequest, "x-warmgate-prefix must be N or N+BYTES here"});
      return;
    }
    hint_ = *hint;
  }
}

void AdminHandler::onBody(std::string_view bytes) {
  if (body_.size() + bytes.size() > kMaxPinBytes) {
    sendError(client_, {Code::RequestTooLarge,
                        "a body to keep warm may have " + describeSize(kMaxPinBytes)});
  } else {
    body_.append(bytes);
  }
}

void AdminHandler::onEnd() {
  if (!role_of_.empty()) {
    changeRole();
    return;
  }
  const auto pin = readPin(body_, hint_, *services_.setup.current(), services_.hasher);
  if (!pin) {
    sendError(client_, pin.error());
  } else if (!services_.router->addPin(*pin)) {
    sendError(client_,
              {Code::MemoryPressure,
               "there is no room for another prefix; DELETE /prewarm drops those that were added"});
  } else {
    sendPage(client_, 202, kJson,
             fmt::format("{{\"route\":{},\"api\":\"{}\",\"prefix_bytes\":{}}}\n",
                         router::quoteJson(pin->route), name(pin->request->api),
                         pin->request->shareable));
  }
}

void AdminHandler::onRejected(const http::ProtocolError& error) {
  sendError(client_, refusalOf(error));
}

} // namespace warmgate::gateway
