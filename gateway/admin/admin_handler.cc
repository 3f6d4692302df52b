#include "gateway/admin/admin_handler.h"

#include <fmt/core.h>

#include "gateway/admin/access.h"
#include "gateway/admin/pages.h"
#include "gateway/admin/snapshot.h"
#include "router/api/json_text.h"

namespace warmgate::gateway {
namespace {

using journal::Code;

Snapshot takeSnapshot(Services& services) {
  Snapshot snapshot{.connections = services.entrance.served(),
                    .connections_refused = services.entrance.turnedAway(),
                    .reloads_applied = services.reloads_applied,
                    .reloads_rejected = services.reloads_rejected,
                    .config_digest = services.setup.current()->config.digest,
                    .journal = services.journal.stats()};
  snapshot.load = services.router->load();
  for (const router::EndpointLoad& endpoint : snapshot.load.endpoints) {
    snapshot.troubles.push_back(services.setup.site(endpoint.id)->vitals->trouble());
  }
  // Bodies that wait unread have not reached the router.
  const BufferBudget::Use buffers = services.buffers.use();
  snapshot.buffered_bytes = buffers.bytes;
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
  } else if (isRead(head) && head.path() == "/v1/load") {
    sendPage(client_, 200, "application/json", loadJson(takeSnapshot(services_)));
  } else if (isRead(head) && head.path() == "/metrics") {
    sendPage(client_, 200, "text/plain; version=0.0.4; charset=utf-8",
             metricsText(takeSnapshot(services_)));
  } else {
    sendError(
        client_,
        {Code::NotFound,
         "the admin port serves GET /v1/load, /metrics, /healthz and /readyz, and POST /reload"});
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
  sendPage(client_, 200, "application/json",
           fmt::format("{{\"digest\":\"{}\",\"warnings\":[{}]}}\n", applied->digest, warnings));
}

void AdminHandler::onRejected(const http::ProtocolError& error) {
  sendError(client_, refusalOf(error));
}

} // namespace warmgate::gateway
