#include "gateway/admin/admin_handler.h"

#include <algorithm>
#include <ranges>

#include <fmt/core.h>
#include <spdlog/spdlog.h>

#include "config/base/json_reader.h"
#include "config/base/json_writer.h"
#include "config/base/text.h"
#include "config/roles.h"
#include "gateway/admin/access.h"
#include "gateway/admin/console.h"
#include "gateway/admin/key_views.h"
#include "gateway/admin/stats.h"
#include "gateway/request/local_reply.h"
#include "gateway/request/stored_request.h"

namespace warmgate::gateway {
namespace {

using journal::Code;

constexpr size_t kMaxPinBytes = 8 * kMiB;
constexpr std::string_view kEndpoints = "/endpoints/";

// The form-decoded value of a query parameter. Empty if there is none.
std::string queryValue(std::string_view target, std::string_view name) {
  for (size_t at = target.find('?'); at != std::string_view::npos; at = target.find('&', at + 1)) {
    const std::string_view pair = target.substr(at + 1, target.find('&', at + 1) - at - 1);
    if (pair.starts_with(name) && pair.substr(name.size()).starts_with('=')) {
      std::string value(pair.substr(name.size() + 1));
      std::ranges::replace(value, '+', ' ');
      return config::percentDecoded(value);
    }
  }
  return {};
}

} // namespace

void AdminHandler::onHead(http::RequestHead head) {
  if (answerProbe(services_, head, client_)) {
    return;
  }
  const std::shared_ptr<const ConfigSnapshot> snapshot = services_.config.current();
  const config::AdminToken* token = findToken(snapshot->config.admin, head);
  actor_ = {token != nullptr ? token->name : "", std::string(client_.peer())};
  if (const auto allowed = checkAdminAccess(snapshot->config, head); !allowed) {
    // The console reads without a token first, to learn whether it needs one.
    if (!isRead(head) || head.headers.find("authorization")) {
      actions_.recordRefusal(actor_, fmt::format("{} {}", head.method, head.path()),
                             allowed.error().message);
    }
    sendError(client_, allowed.error());
  } else if (head.method == "POST" && head.path() == "/reload") {
    reload();
  } else if (head.method == "POST" && head.path().starts_with(kEndpoints)) {
    controlEndpoint(config::percentDecoded(head.path().substr(kEndpoints.size())));
  } else if (head.method == "POST" && head.path() == "/prewarm") {
    beginPin(head);
  } else if (head.method == "DELETE" && head.path() == "/prewarm") {
    const size_t dropped = services_.router.with(&Router::dropAddedPins);
    record({.action = "unpin"});
    sendJson(client_, fmt::format("{{\"dropped\":{}}}\n", dropped));
  } else if (!isRead(head) || !answerRead(head)) {
    sendError(client_,
              {Code::NotFound,
               "the admin port serves GET /, /v1/load, /v1/history, /v1/prefixes, /v1/keys, "
               "/v1/report, /v1/calls, /metrics, /healthz and /readyz; POST /reload, "
               "/prewarm and /endpoints/NAME/drain, /resume or /role; and DELETE /prewarm"});
  }
}

bool AdminHandler::answerRead(const http::RequestHead& head) {
  const std::string_view path = head.path();
  if (const EmbeddedFile* file = findConsoleFile(path)) {
    sendConsoleFile(client_, *file);
  } else if (path == "/v1/load") {
    sendJson(client_, loadJson(services_, discovery_));
  } else if (path == "/metrics") {
    sendPage(client_, 200, "text/plain; version=0.0.4; charset=utf-8", metricsText(services_));
  } else if (path == "/v1/history") {
    sendJson(client_, history_.json());
  } else if (path == "/v1/prefixes") {
    sendJson(client_, prefixesJson(services_));
  } else if (path == "/v1/keys") {
    sendJson(client_, keysJson(*services_.config.current()));
  } else if (path == "/v1/report") {
    queries_.report(awaitAnswer());
  } else if (path != "/v1/calls") {
    return false;
  } else if (std::string id = queryValue(head.target, "id"); !id.empty()) {
    queries_.findCalls(std::move(id), awaitAnswer());
  } else {
    sendError(client_, {Code::InvalidRequest, "say which call, as in /v1/calls?id=ID"});
  }
  return true;
}

JournalQueries::OnAnswer AdminHandler::awaitAnswer() {
  on_answer_ = std::make_shared<JournalQueries::OnAnswer::element_type>([this](const auto& answer) {
    answer ? sendJson(client_, *answer) : sendError(client_, answer.error());
  });
  return on_answer_;
}

void AdminHandler::stopAwaiting() {
  on_answer_.reset();
  on_reloaded_.reset();
}

void AdminHandler::refuse(journal::AdminAction action, const Refusal& refusal) {
  action.cause = refusal.message;
  record(action);
  sendError(client_, refusal);
}

void AdminHandler::reload() {
  on_reloaded_ = std::make_shared<Reloader::OnOutcome::element_type>([this](const auto& applied) {
    if (!applied) {
      std::string message = "nothing has changed:";
      for (const config::Problem& problem : applied.error()) {
        message += "\n" + problem.text;
      }
      sendError(client_, {Code::InvalidRequest, message});
      return;
    }
    JsonWriter json;
    json.text("digest", applied->digest);
    json.texts("warnings", applied->warnings);
    sendJson(client_, json.finish() + "\n");
  });
  reloader_.reload(actor_, on_reloaded_);
}

void AdminHandler::controlEndpoint(std::string_view action) {
  const std::string_view endpoint = action.substr(0, action.find('/'));
  action.remove_prefix(endpoint.size());
  if (action != "/role" && action != "/drain" && action != "/resume") {
    sendError(client_, {Code::NotFound, "an endpoint takes /drain, /resume and /role"});
    return;
  }
  const journal::AdminAction change{.action = action.substr(1), .target = endpoint};
  const std::shared_ptr<const ConfigSnapshot> snapshot = services_.config.current();
  if (snapshot->hostNamed(endpoint) == nullptr) {
    refuse(change, {Code::NotFound, "no endpoint has that name; GET /v1/load lists them"});
    return;
  }
  if (action == "/role") {
    role_of_ = endpoint;
    return;
  }
  const bool drains = action == "/drain";
  record(change);
  spdlog::info("endpoint {} is {} by an operator", endpoint, drains ? "drained" : "resumed");
  // Calls from before a reload may wait for the endpoint that had this name then.
  for (const auto& [id, each] : services_.config.hosts()) {
    if (each->settings.isNamed(endpoint)) {
      services_.setDrained(*each, drains);
    }
  }
  sendJson(client_, endpointJson(services_, snapshot->hostNamed(endpoint)->settings.name));
}

void AdminHandler::changeRole() {
  std::optional<std::string> wanted;
  const bool is_json = readJson(body_, [&wanted](const JsonField& field) {
    if (field.path == "role") {
      wanted = field.text;
    }
  });
  const std::shared_ptr<const ConfigSnapshot> snapshot = services_.config.current();
  const auto host = snapshot->hostNamed(role_of_);
  const auto role = is_json && wanted
                        ? config::parseRole(*wanted)
                        : fail(R"(the body must be JSON, such as {"role": "decode"})");
  const auto changed = role.and_then([&](config::Role to) -> Result<void> {
    if (host == nullptr) {
      return fail("it has just been removed");
    }
    Result<void> set;
    for (const auto& each : *snapshot->hosts() | std::views::join) {
      if (set && each->settings.isNamed(role_of_)) {
        set = services_.router.with(&Router::setRole, each->id, to);
      }
    }
    return set;
  });
  const journal::AdminAction change{
      .action = "role", .target = role_of_, .role = role ? name(*role) : ""};
  if (!changed) {
    refuse(change, {Code::InvalidRequest, "its role stays as it is: " + changed.error()});
    return;
  }
  record(change);
  spdlog::info("endpoint {} is given the role {} by an operator", role_of_, name(*role));
  sendJson(client_, endpointJson(services_, host->settings.name));
}

void AdminHandler::beginPin(const http::RequestHead& head) {
  pin_key_ = head.headers.find("x-warmgate-key").value_or("");
  if (const auto text = head.headers.find("x-warmgate-prefix")) {
    const auto hint = router::PrefixHint::parse(*text);
    if (!hint || hint->off) {
      refuse({.action = "pin"},
             {Code::InvalidRequest, "x-warmgate-prefix must be N or N+BYTES here"});
      return;
    }
    hint_ = *hint;
  }
}

void AdminHandler::onBody(std::string_view bytes) {
  if (on_answer_ || on_reloaded_) {
    return;
  }
  if (body_.size() + bytes.size() > kMaxPinBytes) {
    sendError(client_, {Code::RequestTooLarge,
                        "a body to keep warm may have " + describeSize(kMaxPinBytes)});
  } else {
    body_.append(bytes);
  }
}

void AdminHandler::onEnd() {
  if (on_answer_ || on_reloaded_) {
    return;
  }
  role_of_.empty() ? pin() : changeRole();
}

void AdminHandler::pin() {
  const std::shared_ptr<const ConfigSnapshot> snapshot = services_.config.current();
  const auto pin = pin_key_.empty() || snapshot->tenants.find(pin_key_) != nullptr
                       ? readPin(body_, hint_, pin_key_, *snapshot, services_.hasher)
                       : fail(Refusal{Code::NotFound, "x-warmgate-key must be the name of a key"});
  if (!pin) {
    refuse({.action = "pin"}, pin.error());
  } else if (!services_.router.with(&Router::addPin, *pin)) {
    refuse({.action = "pin", .target = pin->route},
           {Code::MemoryPressure,
            "there is no room for another prefix; DELETE /prewarm drops those that were added"});
  } else {
    record({.action = "pin", .target = pin->route});
    sendJson(client_,
             fmt::format("{{\"route\":{},\"api\":\"{}\",\"prefix_bytes\":{}}}\n",
                         quoteJson(pin->route), pin->request->dialect().name,
                         pin->request->shareable),
             202);
  }
}

void AdminHandler::onRejected(const http::ProtocolError& error) {
  stopAwaiting();
  sendError(client_, refusalOf(error));
}

} // namespace warmgate::gateway
