#include "router/protocol/api.h"

#include <algorithm>
#include <array>
#include <cctype>

#include <fmt/core.h>

#include "router/prefix/json_text.h"

namespace warmgate::router {
namespace {

// In the order of the enum.
constexpr std::array<std::string_view, 4> kGatedPaths = {"/v1/chat/completions", "/v1/completions",
                                                         "/v1/responses", "/v1/messages"};

// They run a model or its tokenizer, and change nothing at the endpoint.
constexpr auto kOtherInferencePaths = std::to_array<std::string_view>({
    "/v1/audio/speech",
    "/v1/audio/transcriptions",
    "/v1/audio/translations",
    "/v1/chat/completions/batch",
    "/v1/chat/completions/input_tokens",
    "/v1/classify",
    "/v1/decisions",
    "/v1/detokenize",
    "/v1/embeddings",
    "/v1/fim/completions",
    "/v1/images/edits",
    "/v1/images/generations",
    "/v1/images/variations",
    "/v1/messages/count_tokens",
    "/v1/moderations",
    "/v1/rerank",
    "/v1/reranking",
    "/v1/responses/compact",
    "/v1/responses/input_tokens",
    "/v1/score",
    "/v1/tokenize",
});

// The endpoint's key goes with the path, so no server may be able to read it as another.
bool isPlainApiPath(std::string_view path) {
  return path.starts_with("/v1/") && path.find("/.") == std::string_view::npos &&
         path.find("//") == std::string_view::npos &&
         std::ranges::all_of(path, [](unsigned char c) {
           return std::isalnum(c) != 0 || c == '/' || c == '_' || c == '-' || c == '.' || c == ':';
         });
}

// Servers have other things to post to beside the ids, and those name a model.
std::string_view storedIdIn(std::string_view method, std::string_view path) {
  for (const std::string_view collection :
       {"/v1/responses/", "/v1/chat/completions/", "/v1/conversations/"}) {
    if (path.starts_with(collection)) {
      const std::string_view rest = path.substr(collection.size());
      const std::string_view id = rest.substr(0, rest.find('/'));
      const bool is_an_id =
          id.starts_with("resp_") || id.starts_with("chatcmpl-") || id.starts_with("conv_");
      return method != "POST" || is_an_id ? id : "";
    }
  }
  return "";
}

std::string_view anthropicType(int status) {
  switch (status) {
  case 400:
    return "invalid_request_error";
  case 401:
    return "authentication_error";
  case 403:
    return "permission_error";
  case 404:
    return "not_found_error";
  case 413:
    return "request_too_large";
  case 429:
    return "rate_limit_error";
  case 503:
    return "overloaded_error";
  case 504:
    return "timeout_error";
  default:
    return "api_error";
  }
}

std::string errorObject(Api api, journal::Code code, std::string_view message) {
  const int status = journal::info(code).status;
  if (isAnthropic(api)) {
    return fmt::format(R"({{"type":"{}","message":{},"code":"{}"}})", anthropicType(status),
                       quoteJson(message), journal::name(code));
  }
  const char* clients_fault = status == 429 ? "rate_limit_error" : "invalid_request_error";
  const char* type = status >= 400 && status < 500 ? clients_fault : "server_error";
  return fmt::format(R"({{"message":{},"type":"{}","param":null,"code":"{}"}})", quoteJson(message),
                     type, journal::name(code));
}

} // namespace

std::optional<Target> targetOf(std::string_view method, std::string_view path) {
  const auto* gated = std::ranges::find(kGatedPaths, path);
  if (method == "POST" && gated != kGatedPaths.end()) {
    return Target{static_cast<Api>(gated - kGatedPaths.begin())};
  }
  if (!isPlainApiPath(path) || (method != "POST" && method != "GET" && method != "DELETE")) {
    return std::nullopt;
  }
  if (const std::string_view id = storedIdIn(method, path); !id.empty()) {
    return Target{Api::Stored, id};
  }
  if (method != "POST") {
    return std::nullopt;
  }
  if (path == "/v1/conversations") {
    return Target{Api::Stored};
  }
  return Target{.api = path.starts_with("/v1/messages/") ? Api::OtherAnthropic : Api::OtherOpenAi,
                .must_be_listed = std::ranges::count(kOtherInferencePaths, path) == 0};
}

std::string_view name(Api api) {
  constexpr std::array<std::string_view, 7> kNames = {
      "chat", "completions", "responses", "messages", "other", "other", "stored"};
  return kNames[static_cast<size_t>(api)];
}

std::string_view pathOf(Api gated) {
  return kGatedPaths.at(static_cast<size_t>(gated));
}

bool serves(config::EngineKind engine, Api api) {
  return !config::isHosted(engine) || isAnthropic(api) == (engine == config::EngineKind::Anthropic);
}

std::string errorBody(Api api, journal::Code code, std::string_view message) {
  return fmt::format(R"({{{}"error":{}}})", isAnthropic(api) ? R"("type":"error",)" : "",
                     errorObject(api, code, message));
}

std::string errorEvent(Api api, journal::Code code, std::string_view message,
                       size_t events_before) {
  if (api != Api::Responses && api != Api::Stored) {
    return fmt::format("{}data: {}\n\n", isAnthropic(api) ? "event: error\n" : "",
                       errorBody(api, code, message));
  }
  // The API's own event is flat. It is the `error` member that makes the SDKs raise.
  return fmt::format("event: error\ndata: "
                     R"({{"type":"error","code":"{}","message":{},"param":null,)"
                     R"("sequence_number":{},"error":{}}})"
                     "\n\n",
                     journal::name(code), quoteJson(message), events_before,
                     errorObject(api, code, message));
}

} // namespace warmgate::router
