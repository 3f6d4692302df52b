#include "config/config.h"

#include <algorithm>
#include <array>

#include "config/base/text.h"

namespace warmgate::config {
namespace {

// Each pattern covers its subdomains too.
constexpr auto kCompatibleProviders = std::to_array<std::string_view>({
    "*aiplatform.googleapis.com",
    "ai-gateway.vercel.sh",
    "api.cerebras.ai",
    "api.cohere.ai",
    "api.cohere.com",
    "api.deepinfra.com",
    "api.deepseek.com",
    "api.fireworks.ai",
    "api.groq.com",
    "api.minimax.io",
    "api.mistral.ai",
    "api.moonshot.ai",
    "api.moonshot.cn",
    "api.novita.ai",
    "api.perplexity.ai",
    "api.sambanova.ai",
    "api.together.ai",
    "api.together.xyz",
    "api.x.ai",
    "api.z.ai",
    "bedrock-mantle.*.api.aws",
    "bedrock-runtime.*.amazonaws.com",
    "cognitiveservices.azure.com",
    "dashscope*.aliyuncs.com",
    "gateway.ai.cloudflare.com",
    "generativelanguage.googleapis.com",
    "open.bigmodel.cn",
    "openai.azure.com",
    "openrouter.ai",
    "router.huggingface.co",
    "services.ai.azure.com",
});

// The engine kind of a host that is known to bill for each token. Absent for any other host.
std::optional<EngineKind> providerAt(std::string_view host) {
  host.remove_suffix(host.ends_with('.') ? 1 : 0);
  const auto is_within = [dotted = "." + lowerCase(host)](std::string_view domain) {
    return globMatches("*." + std::string(domain), dotted);
  };
  if (is_within("api.anthropic.com")) {
    return EngineKind::Anthropic;
  }
  if (is_within("api.openai.com")) {
    return EngineKind::OpenAi;
  }
  return std::ranges::any_of(kCompatibleProviders, is_within) ? std::optional(EngineKind::Generic)
                                                              : std::nullopt;
}

size_t characterLength(std::string_view text) {
  return std::max<size_t>(1, utf8Length(text));
}

} // namespace

// Greedy matching that backtracks only to the last star, so the worst case is O(pattern x text).
bool globMatches(std::string_view pattern, std::string_view text) {
  std::optional<std::string_view> after_star;
  std::string_view retry_text;
  while (!text.empty()) {
    if (pattern.starts_with('*')) {
      pattern.remove_prefix(1);
      if (pattern.empty()) {
        return true;
      }
      after_star = pattern;
      retry_text = text;
    } else if (pattern.starts_with('?')) {
      pattern.remove_prefix(1);
      text.remove_prefix(characterLength(text));
    } else if (pattern.starts_with(text.front())) {
      pattern.remove_prefix(1);
      text.remove_prefix(1);
    } else if (after_star) {
      retry_text.remove_prefix(characterLength(retry_text));
      pattern = *after_star;
      text = retry_text;
    } else {
      return false;
    }
  }
  return pattern.find_first_not_of('*') == std::string_view::npos;
}

std::string_view name(GateMode mode) {
  return std::array{"auto", "always", "off"}[static_cast<size_t>(mode)];
}

std::string_view name(Per per) {
  return std::array{"day", "week", "month"}[static_cast<size_t>(per)];
}

std::string_view name(JournalSync sync) {
  return std::array{"durable", "interval", "strict"}[static_cast<size_t>(sync)];
}

std::string_view name(Policy policy) {
  return std::array{"prefix", "least_load", "round_robin"}[static_cast<size_t>(policy)];
}

void Endpoint::applyProviderDefaults(std::optional<bool> is_metered) {
  const std::optional<EngineKind> provider = providerAt(url.address.host);
  engine = engine == EngineKind::Auto ? provider.value_or(engine) : engine;
  metered = is_metered.value_or(provider || profile().isHosted());
  if (api_key_header.empty() && provider && contains(lowerCase(url.address.host), ".azure.com")) {
    api_key_header = "api-key";
  }
  if (isThirdParty() && !profile().is_self_hosted) {
    health_interval = std::chrono::seconds(30);
  }
}

bool Endpoint::listsPath(std::string_view path) const {
  if (!path.starts_with("/v1/")) {
    return !isThirdParty(); // It is one of the engines' own.
  }
  return std::ranges::any_of(
      paths, [path](const std::string& pattern) { return globMatches(pattern, path); });
}

std::string_view Endpoint::serverName() const {
  return std::string_view(name).substr(0, rank ? name.rfind('@') : name.size());
}

Endpoint Endpoint::atRank(size_t number, size_t of) const {
  Endpoint member = *this;
  member.name += "@rank" + std::to_string(number);
  member.rank = number;
  member.of_ranks = of;
  if (has_own_limit) {
    member.max_in_flight = std::max<size_t>((max_in_flight + of - 1 - number) / of, 1);
  }
  if (cache.tokens) {
    member.cache.tokens = std::max<size_t>(*cache.tokens / of, 1);
  }
  if (kv_events) {
    member.kv_events = kv_events->atRank(number);
  }
  return member;
}

KvEvents KvEvents::atRank(size_t rank) const {
  const auto moved = [rank](uint16_t base) { return static_cast<uint16_t>(base + rank); };
  return {moved(port), replay_port ? std::optional(moved(*replay_port)) : std::nullopt};
}

std::string Endpoint::sourceName() const {
  if (!kubernetes) {
    return discover == Discover::File ? members_file.native() : url.address.host;
  }
  const std::string what = !kubernetes->service.empty() ? "the Service " + kubernetes->service
                           : !kubernetes->selector.empty()
                               ? "the pods with " + kubernetes->selector
                               : "the InferencePool " + kubernetes->inference_pool;
  return kubernetes->in_namespace.empty() ? what : what + " in " + kubernetes->in_namespace;
}

std::string Endpoint::location() const {
  Url found = url;
  found.authority = address.empty() ? url.authority : HostPort{address, url.address.port}.text();
  return found.text();
}

bool ClientKey::allows(std::string_view model) const {
  return models.empty() || std::ranges::any_of(models, [model](const std::string& pattern) {
           return globMatches(pattern, model);
         });
}

bool Route::matches(std::string_view model_name) const {
  return globMatches(model, model_name);
}

std::vector<size_t> Route::allEndpoints() const {
  std::vector<size_t> all = endpoints;
  for (const Fallback& entry : fallback) {
    all.push_back(entry.endpoint);
  }
  return all;
}

const std::string& Route::modelAt(size_t endpoint) const {
  const auto entry = std::ranges::find(fallback, endpoint, &Fallback::endpoint);
  return entry == fallback.end() || entry->model.empty() ? upstream_model : entry->model;
}

bool Route::isGlob() const {
  return model.find_first_of("*?") != std::string::npos;
}

const Route* Config::routeWithId(std::string_view id) const {
  const auto route = std::ranges::find(routes, id, &Route::id);
  return route == routes.end() ? nullptr : &*route;
}

const Route* Config::findRoute(std::string_view model_name) const {
  const auto route = std::ranges::find_if(
      routes, [model_name](const Route& candidate) { return candidate.matches(model_name); });
  return route == routes.end() ? nullptr : &*route;
}

} // namespace warmgate::config
