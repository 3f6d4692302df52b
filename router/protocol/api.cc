#include "router/protocol/api.h"

#include <algorithm>
#include <array>

#include "config/base/json_reader.h"
#include "config/base/text.h"
#include "router/protocol/dialect.h"

namespace warmgate::router {
namespace {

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

// The same, of vLLM, SGLang, llama-server and Ollama, which serve them beside /v1.
constexpr auto kEnginePaths = std::to_array<std::string_view>({
    "/api/chat",
    "/api/embed",
    "/api/embeddings",
    "/api/generate",
    "/apply-template",
    "/classify",
    "/completion",
    "/detokenize",
    "/embedding",
    "/encode",
    "/generate",
    "/infill",
    "/pooling",
    "/rerank",
    "/reranking",
    "/score",
    "/tokenize",
    "/v2/rerank",
});

// The request carries the endpoint's key, so no server may normalize this path into another.
bool isPlainApiPath(std::string_view path) {
  return path.starts_with("/v1/") && !config::contains(path, "/.") &&
         !config::contains(path, "//") && config::isAlphanumericOr(path, "/_-.:");
}

// A POST under these paths may be inference and not name an id, so its id must look like one.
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

} // namespace

std::optional<Target> targetOf(std::string_view method, std::string_view path) {
  for (const Dialect* dialect : dialects()) {
    if (method == "POST" && dialect->isGated() && dialect->path == path) {
      return Target{dialect->api};
    }
  }
  if (method == "POST" && std::ranges::count(kEnginePaths, path) > 0) {
    return Target{.api = Api::OtherOpenAi, .must_be_listed = true};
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

Api guessApi(std::string_view body,
             const std::function<std::optional<config::ApiFamily>(std::string_view)>& provider_of) {
  Api api = Api::Chat;
  bool is_chat = false; // That outweighs a cache marker, which some providers take in a chat too.
  std::optional<config::ApiFamily> provider;
  readJson(body, [&](const JsonField& field) {
    const std::string_view member = field.path.substr(0, field.path.find('.'));
    if (member == "model") {
      provider = provider_of(field.text);
    } else if (member == "input" || member == "instructions") {
      api = Api::Responses;
    } else if (field.path == "prompt" && field.kind != JsonField::Kind::Object) {
      api = Api::Completions;
    } else if (field.path == "tools.function" ||
               (field.path == "messages.role" && field.text != "user" &&
                field.text != "assistant")) {
      is_chat = true;
    } else if (member == "system" || field.path == "tools.input_schema" ||
               field.path.ends_with("cache_control")) {
      api = Api::Messages;
    }
  });
  if (is_chat) {
    return Api::Chat;
  }
  return api == Api::Chat && provider == config::ApiFamily::Anthropic ? Api::Messages : api;
}

} // namespace warmgate::router
