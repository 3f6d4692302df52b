#include "gateway/request/local_reply.h"

#include <ranges>

#include <fmt/core.h>

#include "config/base/json_build.h"
#include "config/base/text.h"
#include "gateway/request/standing.h"
#include "router/protocol/scan/scan.h"

namespace warmgate::gateway {
namespace {

constexpr std::string_view kJson = "application/json";
constexpr std::string_view kText = "text/plain; charset=utf-8";
constexpr std::string_view kModelsPath = "/v1/models";

constexpr std::chrono::seconds kMaxRetryAfter(60);

// The card of the replica with the longest context, since a long prompt is sent there.
Json cardOf(const ConfigSnapshot& snapshot, std::string_view name) {
  const config::Route* route = snapshot.config.findRoute(name);
  std::optional<ModelCard> best;
  for (const auto& host :
       route != nullptr ? snapshot.hostsAt(route->endpoints) : HostGroups::value_type()) {
    const auto cards = host->status->models();
    if (!cards) {
      continue;
    }
    const auto found = cards->find(route->upstream_model.empty() ? name : route->upstream_model);
    if (found != cards->end() && (!best || found->second.context_tokens > best->context_tokens)) {
      best = found->second;
    }
  }
  return Json::parse(best ? best->json : "{}").value_or(Json());
}

// It has the fields of both OpenAI's and Anthropic's APIs, and what the endpoint adds to them.
std::string modelJson(const ConfigSnapshot& snapshot, std::string_view name) {
  const Json card = cardOf(snapshot, name);
  Json model = jsonObject({{"id", name},
                           {"object", "model"},
                           {"created", 0},
                           {"owned_by", "warmgate"},
                           {"type", "model"},
                           {"display_name", name},
                           {"created_at", "1970-01-01T00:00:00Z"}});
  for (const Json& field : card.items) {
    const bool is_ours = field.key == "id" || field.key == "object" || field.key == "owned_by" ||
                         field.key == "type" ||
                         (field.key == "display_name" && card["id"].text != name);
    if (!is_ours) {
      model = model.without(field.key);
      model.items.push_back(field);
    }
  }
  return model.compact();
}

// The models that routes name exactly, plus the endpoints' models that match a route's pattern.
std::set<std::string> modelNames(const ConfigSnapshot& snapshot) {
  std::set<std::string> names;
  for (const config::Route& route : snapshot.config.routes) {
    if (!route.isGlob()) {
      names.insert(route.model);
      continue;
    }
    for (const auto& host : snapshot.hostsAt(route.endpoints)) {
      if (const auto listed = host->status->models()) {
        std::ranges::copy_if(*listed | std::views::keys, std::inserter(names, names.end()),
                             [&route](const std::string& name) { return route.matches(name); });
      }
    }
  }
  return names;
}

std::string listJson(const ConfigSnapshot& snapshot, const std::set<std::string>& names) {
  std::string list;
  for (const std::string& name : names) {
    list += (list.empty() ? "" : ",") + modelJson(snapshot, name);
  }
  return fmt::format(R"({{"object":"list","data":[{}],"has_more":false}})", list);
}

journal::Code codeOf(const http::ProtocolError& error) {
  switch (error.status) {
  case 408:
    return journal::Code::ClientStalled;
  case 413:
  case 431:
    return journal::Code::RequestTooLarge;
  case 503:
    return journal::Code::MemoryPressure;
  default:
    return journal::Code::InvalidRequest;
  }
}

} // namespace

bool isRead(const http::RequestHead& head) {
  return head.method == "GET" || head.method == "HEAD";
}

bool answerProbe(const Services& services, const http::RequestHead& head,
                 http::ServerStream& client) {
  if (!isRead(head)) {
    return false;
  }
  if (head.path() == "/healthz") {
    sendPage(client, 200, kText, "ok\n");
  } else if (head.path() != "/readyz") {
    return false;
  } else if (services.draining || !services.started) {
    sendPage(client, 503, kText, services.draining ? "draining\n" : "starting\n");
  } else if (!services.journal.isAvailable()) {
    sendPage(client, 503, kText, "journal_unavailable\n");
  } else {
    sendPage(client, 200, kText, "ready\n");
  }
  return true;
}

bool answerModels(const ConfigSnapshot& snapshot, const Tenant& tenant,
                  const http::RequestHead& head, const http::Headers& headers,
                  http::ServerStream& client) {
  if (!isRead(head) || !head.path().starts_with(kModelsPath)) {
    return false;
  }
  const auto is_barred = [&tenant](std::string_view name) { return !tenant.allows(name); };
  const std::string_view rest = head.path().substr(kModelsPath.size());
  if (rest.empty()) {
    std::set<std::string> names = modelNames(snapshot);
    std::erase_if(names, is_barred);
    sendPage(client, 200, kJson, listJson(snapshot, names), headers);
  } else if (!rest.starts_with('/')) {
    return false;
  } else if (const std::string name = config::percentDecoded(rest.substr(1));
             !name.empty() && name.size() <= router::kMaxModelBytes && !is_barred(name) &&
             snapshot.config.findRoute(name) != nullptr) {
    sendPage(client, 200, kJson, modelJson(snapshot, name), headers);
  } else {
    sendError(client, {journal::Code::ModelNotFound, "there is no such model"},
              apiOfSender(head.headers), headers);
  }
  return true;
}

bool answerUsage(const Caller& caller, const http::RequestHead& head, http::Headers headers,
                 http::ServerStream& client) {
  if (!isRead(head) || head.path() != "/v1/usage" || !caller.tenant->hasKey()) {
    return false;
  }
  JsonWriter json;
  writeUsage(json, *caller.tenant);
  if (!caller.subject.empty()) {
    json.text("subject", caller.subject);
  }
  addLimitHeaders(*caller.tenant, headers);
  sendPage(client, 200, kJson, json.finish() + "\n", std::move(headers));
  return true;
}

// Codex tries a WebSocket first, and only this status makes it fall back at once.
bool answerWebSocket(const http::RequestHead& head, const http::Headers& headers,
                     http::ServerStream& client) {
  if (!isRead(head) ||
      !http::equalsIgnoringCase(head.headers.find("upgrade").value_or(""), "websocket")) {
    return false;
  }
  sendError(client,
            {.code = journal::Code::InvalidRequest,
             .message = "Warmgate takes no WebSocket; send a POST",
             .status = 426},
            router::Api::OtherOpenAi, headers);
  return true;
}

router::Api apiOfSender(const http::Headers& headers) {
  return headers.find("anthropic-version") ? router::Api::OtherAnthropic : router::Api::OtherOpenAi;
}

Refusal refusalOf(const http::ProtocolError& error) {
  return {.code = codeOf(error), .message = error.cause, .status = error.status};
}

int statusOf(const Refusal& refusal) {
  return refusal.status != 0 ? refusal.status : info(refusal.code).status;
}

void sendPage(http::ServerStream& client, int status, std::string_view type, std::string_view body,
              http::Headers headers) {
  headers.add("content-type", type);
  headers.add("x-content-type-options", "nosniff");
  headers.add("cache-control", "no-store");
  client.respond(status, headers, body);
}

void sendJson(http::ServerStream& client, std::string_view body, int status) {
  sendPage(client, status, kJson, body);
}

void sendError(http::ServerStream& client, const Refusal& refusal, router::Api api,
               http::Headers headers) {
  using std::chrono::seconds;
  const int status = statusOf(refusal);
  headers.add("content-type", kJson);
  if (status == 401) {
    headers.add("www-authenticate", "Bearer");
  } else if (refusal.code == journal::Code::BudgetExhausted) {
    headers.add("retry-after",
                std::to_string(std::chrono::ceil<seconds>(refusal.retry_after).count()));
    headers.add("x-should-retry", "false");
  } else if (status == 429 || status == 503) {
    const seconds wait =
        std::clamp(std::chrono::ceil<seconds>(refusal.retry_after), seconds(1), kMaxRetryAfter);
    headers.add("retry-after", std::to_string(wait.count()));
  }
  client.respond(status, headers, router::dialectOf(api).errorBody(refusal.code, refusal.message));
}

} // namespace warmgate::gateway
