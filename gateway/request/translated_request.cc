#include "gateway/request/translated_request.h"

#include "config/base/text.h"
#include "gateway/request/routing.h"
#include "router/protocol/translate/translate.h"

namespace warmgate::gateway {
namespace {

// Each API has its own header for a key. Those that describe the client's API or its bytes stay
// behind, and so does the query.
http::RequestHead translatedHead(const router::Dialect& dialect, const http::Headers& headers) {
  std::string_view bearer = headers.find("authorization").value_or("");
  const std::optional<std::string_view> api_key = headers.find("x-api-key");
  const bool moves_bearer =
      dialect.isAnthropic() && !api_key && config::takePrefix(bearer, "Bearer ");
  const bool moves_key = !dialect.isAnthropic() && api_key && bearer.empty();
  http::RequestHead head{
      "POST", std::string(dialect.path), http::endToEnd(headers, [&](std::string_view name) {
        return name.starts_with("anthropic-") || name.starts_with("content-") ||
               name == "openai-beta" || name == "digest" ||
               (moves_bearer && name == "authorization") || (moves_key && name == "x-api-key");
      })};
  head.headers.add("content-type", "application/json");
  if (dialect.isAnthropic()) {
    head.headers.add("anthropic-version", kAnthropicVersion);
  }
  if (moves_bearer) {
    head.headers.add("x-api-key", bearer);
  } else if (moves_key) {
    head.headers.add("authorization", std::string("Bearer ").append(*api_key));
  }
  return head;
}

} // namespace

Result<std::shared_ptr<ClientRequest>, TranslationFault> translated(const ClientRequest& original,
                                                                    const config::Route& route,
                                                                    const router::Form& form,
                                                                    Services& services) {
  using journal::Code;
  auto made = router::translateRequest(original.parsed.api, original.parsed.body, form);
  if (!made) {
    return fail(
        TranslationFault{{Code::InvalidRequest, made.error().message()}, made.error().field});
  }
  auto request = std::make_shared<ClientRequest>(
      translatedHead(router::dialectOf(form.api), original.head().headers), original,
      services.buffers);
  // It does not wait for memory, since calls that hold some could then wait for each other.
  if (!request->lease().tryGrowTo(made->body.size()) || !request->allocate(made->body.size())) {
    return fail(TranslationFault{{Code::MemoryPressure, "no memory is free for a translation"}});
  }
  request->append(made->body);
  request->parsed.api = form.api;
  request->parsed.hint.off = original.parsed.hint.off;
  if (const auto scanned = request->scanBody(services.hasher, &services.scans); !scanned) {
    return fail(TranslationFault{scanned.error()});
  }
  request->credentials = original.credentials;
  request->permit = original.permit;
  request->cache_salt = original.cache_salt;
  request->translation = {
      original.parsed.api,
      std::make_shared<const router::translation::ReplyPlan>(std::move(made->reply))};
  const router::Scope scope = scopeOf(*request, *original.snapshot(), route);
  request->parsed.readPrompt(scope, services.hasher);
  return request;
}

} // namespace warmgate::gateway
