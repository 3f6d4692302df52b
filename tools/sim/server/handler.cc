#include "tools/sim/server/handler.h"

#include <algorithm>
#include <ctime>
#include <utility>

#include <fmt/core.h>

#include "config/base/json_build.h"
#include "config/base/text.h"
#include "tools/sim/anthropic/anthropic.h"
#include "tools/sim/engine/metrics.h"
#include "tools/sim/openai/openai.h"

namespace warmgate::sim {
namespace {

constexpr size_t kMaxBodyBytes = 64 * kMiB;
constexpr std::string_view kJson = "application/json";
constexpr std::string_view kStoredPath = "/v1/responses/";
// The vLLM release that the simulator was compared with.
constexpr std::string_view kVllmVersion = R"({"version":"0.32.0+warmgate.sim"})";

std::optional<Api> apiAt(std::string_view path, Provider provider) {
  struct Route {
    std::string_view path;
    Api api;
    bool is_served;
  };
  for (const Route& route :
       {Route{"/v1/messages", Api::Messages, provider != Provider::OpenAi},
        {"/v1/messages/count_tokens", Api::CountTokens, provider != Provider::OpenAi},
        {"/v1/chat/completions", Api::Chat, provider != Provider::Anthropic},
        {"/v1/completions", Api::Completions, provider != Provider::Anthropic},
        {"/v1/responses", Api::Responses, provider != Provider::Anthropic},
        {"/v1/embeddings", Api::Embeddings, provider == Provider::OpenAi}}) {
    if (route.is_served && route.path == path) {
      return route.api;
    }
  }
  return std::nullopt;
}

bool declaresJson(const http::Headers& headers) {
  const std::string_view type = headers.find("content-type").value_or("");
  return http::equalsIgnoringCase(type.substr(0, type.find(';')), kJson);
}

ApiError nothingAt(std::string_view path) {
  return {404, "nothing is served at " + config::quote(path)};
}

std::string_view credentialIn(const http::Headers& headers, Provider provider) {
  if (const auto key = headers.find("x-api-key"); key && provider != Provider::OpenAi) {
    return *key;
  }
  constexpr std::string_view kScheme = "bearer ";
  const std::string_view given = headers.find("authorization").value_or("");
  return http::equalsIgnoringCase(given.substr(0, kScheme.size()), kScheme)
             ? given.substr(kScheme.size())
             : "";
}

// Checks the key and the other headers that every /v1 request needs.
Result<Caller, ApiError> admitCaller(const http::Headers& headers, const Options& options) {
  const std::string_view credential = credentialIn(headers, options.provider);
  if (!options.api_key.empty() && credential != options.api_key) {
    return fail(ApiError{401, "the API key is missing or wrong", "invalid_api_key"});
  }
  if (options.provider == Provider::Anthropic && !headers.find("anthropic-version")) {
    return fail(ApiError{400, "the anthropic-version header is required"});
  }
  // A self-hosted engine has one cache for all.
  return Caller{.credential = std::string(options.provider == Provider::None ? "" : credential),
                .uses_betas = headers.find("anthropic-beta").has_value()};
}

} // namespace

void Handler::onHead(http::RequestHead head) {
  head_ = std::move(head);
  const auto given_id = head_.headers.find("x-request-id");
  request_id_ =
      given_id ? config::printable(*given_id) : fmt::format("sim-{}", ++service_.ids_issued);
  const bool anthropic = service_.options.provider == Provider::Anthropic;
  response_headers_.add(anthropic ? "request-id" : "x-request-id", request_id_);
  if (head_.body_length.value_or(0) > kMaxBodyBytes) {
    refuseLargeBody();
  }
}

void Handler::onBody(std::string_view bytes) {
  if (body_.size() + bytes.size() > kMaxBodyBytes) {
    refuseLargeBody();
  } else {
    body_.append(bytes);
  }
}

void Handler::onEnd() {
  const std::string_view path = head_.path();
  if (path.starts_with("/v1/")) {
    serveApi(path);
  } else {
    serveStatus(path);
  }
}

void Handler::onRejected(const http::ProtocolError& error) {
  refuse({error.status, error.cause});
}

void Handler::onWritable() {
  if (generation_) {
    generation_->pump();
  }
}

void Handler::onInterrupted(http::Interruption /*cause*/) {
  if (generation_) {
    generation_->onClientLeft();
  }
  transfer_.reset();
}

bool Handler::requireMethod(std::string_view method) {
  if (head_.method == method || (head_.method == "HEAD" && method == "GET")) {
    return true;
  }
  response_headers_.add("allow", method);
  refuse({405, fmt::format("{} takes {}", head_.path(), method)});
  return false;
}

void Handler::serveStatus(std::string_view path) {
  const Options& options = service_.options;
  const std::string_view reset_path =
      options.engine == EngineKind::Sglang ? "/flush_cache" : "/reset_prefix_cache";
  const std::string_view layout_path =
      options.engine == EngineKind::Sglang ? "/server_info" : "/kv_event_sources";
  if (path == "/metrics") {
    if (requireMethod("GET")) {
      respond(200, "text/plain; version=0.0.4",
              metricsText(service_.ranks, options, service_.started));
    }
  } else if (path == layout_path && options.engine != EngineKind::Generic) {
    if (requireMethod("GET")) {
      respond(200, kJson, layoutJson());
    }
  } else if (path == "/health" || (path == "/ready" && options.engine == EngineKind::Sglang)) {
    if (requireMethod("GET")) {
      respond(200, "text/plain", options.engine == EngineKind::Generic ? "ok\n" : "");
    }
  } else if (path.starts_with(Transfer::kPath) && options.role) {
    serveKv(path.substr(Transfer::kPath.size()));
  } else if (path == reset_path && options.engine != EngineKind::Generic) {
    if (requireMethod("POST")) {
      std::ranges::all_of(service_.ranks, &Engine::clearCache)
          ? respond(200, "text/plain", "")
          : refuse({400, "requests are running"});
    }
  } else if (path == "/model_info" && options.engine == EngineKind::Sglang) {
    respond(200, kJson,
            jsonObject({{"disaggregation_mode", options.role ? name(*options.role) : "null"}})
                .compact());
  } else if (path == "/pd_role_switch" && options.engine == EngineKind::Sglang && options.role) {
    if (requireMethod("POST")) {
      switchRole();
    }
  } else if (path == "/version" && options.engine == EngineKind::Vllm) {
    if (requireMethod("GET")) {
      respond(200, kJson, kVllmVersion);
    }
  } else {
    refuse(nothingAt(path));
  }
}

// As SGLang does, it must be idle, and loses its cache.
void Handler::switchRole() {
  const Json asked = Json::parse(body_).value_or(Json());
  const std::string& role = asked["new_role"].text;
  const std::string_view refusal =
      role != "prefill" && role != "decode" ? "new_role must be prefill or decode"
      : role == "decode" && !asked["decode_cuda_graph_memory_gb"].number()
          ? "decode_cuda_graph_memory_gb is required"
      : !std::ranges::all_of(service_.ranks, &Engine::clearCache) ? "it is not idle"
                                                                  : "";
  if (refusal.empty()) {
    service_.options.role = role == "prefill" ? config::Role::Prefill : config::Role::Decode;
  }
  respond(refusal.empty() ? 200 : 400, kJson,
          jsonObject({{"success", refusal.empty()}, {"message", refusal}}).compact());
}

std::string Handler::layoutJson() const {
  const std::optional<config::HostPort>& events = service_.events_address;
  const std::optional<config::HostPort>& replay = service_.replay_address;
  if (service_.options.engine == EngineKind::Sglang) {
    const Json ports =
        events ? jsonObject({{"endpoint_port_base", events->port},
                             {"replay_endpoint_port_base", replay ? toJson(replay->port) : Json()}})
               : Json();
    return jsonObject(
               {{"dp_size", service_.options.ranks},
                {"kv_events", ports},
                {"internal_states", *Json::parse(R"([{"decode_cuda_graph_memory_gb": 1.5}])")}})
        .compact();
  }
  const auto bound = [](const std::optional<config::HostPort>& at) {
    return at ? toJson(fmt::format("tcp://*:{}", at->port)) : Json();
  };
  const Json source = jsonObject({{"endpoint", bound(events)}, {"replay_endpoint", bound(replay)}});
  return events ? jsonObject({{"0", source}}).compact() : "{}";
}

void Handler::serveApi(std::string_view path) {
  const Options& options = service_.options;
  auto caller = admitCaller(head_.headers, options);
  if (!caller) {
    refuse(caller.error());
    return;
  }
  caller_ = std::move(*caller);
  if (const auto api = apiAt(path, options.provider)) {
    if (requireMethod("POST")) {
      complete(*api);
    }
  } else if (path == "/v1/models") {
    if (requireMethod("GET")) {
      respond(200, kJson, modelsBody(options, std::time(nullptr)));
    }
  } else if (path.starts_with(kStoredPath)) {
    serveStored(path.substr(kStoredPath.size()));
  } else {
    refuse(nothingAt(path));
  }
}

void Handler::serveStored(std::string_view id) {
  const StoredResponse* stored = service_.responses.find(id, caller_.credential);
  if (stored == nullptr) {
    refuse({404, fmt::format("response {} not found", config::quote(id))});
  } else if (head_.method == "DELETE") {
    service_.responses.erase(id);
    respond(200, kJson,
            fmt::format(R"({{"id":"{}","object":"response.deleted","deleted":true}})", id));
  } else if (requireMethod("GET")) {
    respond(200, kJson, stored->body);
  }
}

void Handler::complete(Api api) {
  if (service_.options.engine == EngineKind::Vllm && !declaresJson(head_.headers)) {
    refuse({400, "the content type must be application/json"});
    return;
  }
  const auto asked =
      config::parseNumber<size_t>(head_.headers.find("x-data-parallel-rank").value_or(""));
  if (asked >= service_.ranks.size() && service_.options.engine != EngineKind::Generic) {
    refuse({400, fmt::format("data_parallel_rank is out of range [0, {})", service_.ranks.size())});
    return;
  }
  rank_ = asked.value_or(service_.next_rank++) % service_.ranks.size();
  auto request = readRequest(api, body_, caller_, service_.options, service_.responses);
  std::string().swap(body_);
  if (!request) {
    refuse(request.error());
    return;
  }
  const auto fault = pickFault();
  if (!fault) {
    return;
  }
  if (api == Api::CountTokens) {
    respond(200, kJson, fmt::format(R"({{"input_tokens":{}}})", request->job.prompt.size()));
    return;
  }
  request->leg.kind == Leg::Kind::Whole ? generate(std::move(*request), *fault)
                                        : handOff(std::move(*request), *fault);
}

void Handler::generate(Request request, Fault fault) {
  generation_.emplace(service_.ranks[rank_], stream_, makeReply(request), response_headers_, fault);
  if (!generation_->start(std::move(request.job), request.stream)) {
    const bool anthropic = service_.options.provider == Provider::Anthropic;
    refuse({anthropic ? 529 : 503, "the engine's queue is full"});
  }
}

void Handler::handOff(Request request, Fault fault) {
  request.leg.key = request.leg.key.empty() ? makeUnique() : request.leg.key;
  const Leg leg = request.leg;
  const uint64_t prompt_hash = hashTokens(request.job.prompt, request.job.salt);
  auto proceed = [=, this, waiting = std::move(request)](Result<Kv> kv) mutable {
    const bool decodes = leg.kind == Leg::Kind::Decode;
    if (decodes && kv && kv->prompt_hash != prompt_hash) {
      refuse({400, "the two legs of the hand-off have different prompts"});
      return;
    }
    if (!kv && !(decodes && service_.options.recomputes)) {
      sendError({500, kv.error()});
      return;
    }
    if (decodes && kv) {
      waiting.job.cached_at_prefill = kv->cached_tokens;
    }
    generate(std::move(waiting), fault);
    if (!decodes) {
      generation_->on_prefilled = [this, prompt_hash](size_t cached) {
        transfer_->onComputed({prompt_hash, cached});
      };
    }
  };
  transfer_.emplace(service_.loop, service_.options, service_.dock, leg.key, std::move(proceed));
  leg.kind == Leg::Kind::Prefill ? transfer_->offer() : transfer_->fetch(leg.source);
}

void Handler::serveKv(std::string_view key) {
  transfer_.emplace(service_.loop, service_.options, service_.dock, std::string(key),
                    [this](const Result<Kv>& kv) {
                      kv ? respond(200, "application/json", kv->json()) : refuse({404, kv.error()});
                    });
  transfer_->claim();
}

std::string Handler::makeUnique() {
  std::random_device& entropy = service_.entropy;
  return fmt::format("{:08x}{:08x}{:08x}", entropy(), entropy(), entropy());
}

std::unique_ptr<Reply> Handler::makeReply(Request& request) {
  ReplyLabel label{.request_id = request_id_,
                   .unique = makeUnique(),
                   .created = std::time(nullptr),
                   .error_shape = errorShape(),
                   .engine = service_.options.engine,
                   .hides_cached_tokens = service_.options.hides_cached_tokens};
  if (request.leg.kind == Leg::Kind::Prefill && label.engine == EngineKind::Vllm) {
    label.transfer_params = transferParams(request.leg.key, service_.address);
  }
  switch (request.api) {
  case Api::Messages:
    return makeAnthropicReply(request, std::move(label));
  case Api::Responses:
    return makeResponsesReply(request, std::move(label), service_.responses);
  case Api::Embeddings:
    return makeEmbeddingsReply(request, std::move(label));
  default:
    return makeOpenAiReply(request, std::move(label));
  }
}

std::optional<Fault> Handler::pickFault() {
  const auto asked = head_.headers.find("x-sim-fault");
  const Result<Fault> fault = asked ? parseFault(*asked) : service_.faults.next();
  if (!fault) {
    refuse({400, "x-sim-fault: " + fault.error()});
    return std::nullopt;
  }
  if (fault->kind == Fault::Kind::Status) {
    sendError({fault->status, "a simulated refusal"});
    return std::nullopt;
  }
  return *fault;
}

ErrorShape Handler::errorShape() const {
  const Provider provider = service_.options.provider;
  if (provider == Provider::None) {
    return head_.path().starts_with("/v1/messages") ? ErrorShape::Anthropic : ErrorShape::Vllm;
  }
  return provider == Provider::Anthropic ? ErrorShape::Anthropic : ErrorShape::OpenAi;
}

void Handler::refuseLargeBody() {
  refuse({413, "the body exceeds " + describeSize(kMaxBodyBytes)});
}

void Handler::refuse(const ApiError& error) {
  if (error.status < 500) {
    service_.ranks[rank_].countRefusal();
  }
  sendError(error);
}

void Handler::sendError(const ApiError& error) {
  if (error.status == 429 || error.status == 503) {
    response_headers_.add("retry-after", "1");
  }
  respond(error.status, kJson, errorBody(errorShape(), error, request_id_));
}

void Handler::respond(int status, std::string_view content_type, std::string_view body) {
  response_headers_.add("content-type", content_type);
  stream_.respond(status, response_headers_, body);
}

} // namespace warmgate::sim
