#include "gateway/admin/admin_handler.h"

#include <algorithm>

#include <fmt/core.h>

#include "config/base/json_reader.h"
#include "config/base/json_writer.h"
#include "config/base/text.h"
#include "config/roles.h"
#include "gateway/admin/access.h"
#include "gateway/admin/console.h"
#include "gateway/admin/key_views.h"
#include "gateway/admin/stats.h"
#include "gateway/request/local_reply.h"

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
    const size_t dropped = orders_.give({Order::Kind::Unpin}).value_or(Orders::Done()).dropped;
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
  if (action == "/role") {
    role_of_ = endpoint;
    has_role_body_ = true;
  } else {
    control({action == "/drain" ? Order::Kind::Drain : Order::Kind::Resume, std::string(endpoint)},
            {.action = action.substr(1), .target = endpoint});
  }
}

void AdminHandler::control(const Order& order, const journal::AdminAction& action) {
  if (const auto done = orders_.give(order); !done) {
    refuse(action, done.error());
    return;
  }
  record(action);
  sendJson(
      client_,
      endpointJson(services_, services_.config.current()->hostNamed(order.target)->settings.name));
}

void AdminHandler::changeRole() {
  std::optional<std::string> wanted;
  const bool is_json = readJson(body_, [&wanted](const JsonField& field) {
    if (field.path == "role") {
      wanted = field.text;
    }
  });
  const auto role = is_json && wanted
                        ? config::parseRole(*wanted)
                        : fail(R"(the body must be JSON, such as {"role": "decode"})");
  const journal::AdminAction change{
      .action = "role", .target = role_of_, .role = role ? name(*role) : ""};
  // An unknown name is the first thing to mend.
  if (role || services_.config.current()->hostNamed(role_of_) == nullptr) {
    control({Order::Kind::Role, role_of_, role.value_or(config::Role::Both)}, change);
  } else {
    refuse(change, {Code::InvalidRequest, "its role stays as it is: " + role.error()});
  }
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
  has_role_body_ ? changeRole() : pin();
}

void AdminHandler::pin() {
  const auto done = orders_.give({.kind = Order::Kind::Pin,
                                  .target = pin_key_,
                                  .hint = hint_,
                                  .body = std::make_shared<const std::string>(std::move(body_))});
  if (!done) {
    refuse({.action = "pin"}, done.error());
    return;
  }
  const router::Pin& pin = done->pins.front();
  const std::shared_ptr<const ConfigSnapshot> snapshot = services_.config.current();
  const config::Route& route = *snapshot->config.routeWithId(pin.route);
  record({.action = "pin", .target = route.model});
  JsonWriter json;
  json.text("route", route.model);
  json.text("api", pin.request->dialect().name);
  json.integer("prefix_bytes", pin.request->shareable);
  if (pin_key_.empty() && !snapshot->config.keys.empty() && !route.prewarm.shared_by_keys) {
    json.text("warning", "each key has its own cache at vLLM and SGLang, so there this pin serves "
                         "no key; name one in x-warmgate-key");
  }
  sendJson(client_, std::string(json.finish()) + '\n', 202);
}

void AdminHandler::onRejected(const http::ProtocolError& error) {
  stopAwaiting();
  sendError(client_, refusalOf(error));
}

} // namespace warmgate::gateway
