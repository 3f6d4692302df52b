#include "gateway/admin/admin_handler.h"

#include "gateway/admin/pages.h"
#include "gateway/admin/snapshot.h"

namespace warmgate::gateway {
namespace {

using journal::Code;

Snapshot takeSnapshot(Services& services) {
  Snapshot snapshot{.journal = services.journal.stats()};
  snapshot.load = services.router->load();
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
  if (isRead(head) && head.path() == "/v1/load") {
    sendPage(client_, 200, "application/json", loadJson(takeSnapshot(services_)));
  } else if (isRead(head) && head.path() == "/metrics") {
    sendPage(client_, 200, "text/plain; version=0.0.4; charset=utf-8",
             metricsText(takeSnapshot(services_)));
  } else {
    sendError(client_, 404, {}, Code::NotFound,
              "the admin port serves GET /v1/load, /metrics, /healthz and /readyz");
  }
}

void AdminHandler::onMalformed(const http::ProtocolError& error) {
  sendError(client_, error.status, {}, Code::InvalidRequest, error.cause);
}

} // namespace warmgate::gateway
