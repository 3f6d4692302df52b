#include <algorithm>
#include <map>

#include <fmt/core.h>

#include "config/base/text.h"
#include "config/credential_scope.h"
#include "config/load.h"

namespace warmgate::config {
namespace {

using Warnings = std::vector<std::string>;

bool isWildcard(const HostPort& address) {
  return address.host == "0.0.0.0" || address.host == "::";
}

// Whether a connection to `target` would arrive at `listener`, as far as is known offline.
bool reaches(const HostPort& target, const HostPort& listener) {
  const auto host = [](const HostPort& address) {
    return address.host == "localhost" ? "127.0.0.1" : address.host;
  };
  return target.port == listener.port && target.port != 0 &&
         (host(target) == host(listener) || (isWildcard(listener) && target.isLoopback()));
}

bool collide(const HostPort& a, const HostPort& b) {
  return reaches(a, b) || (a.port == b.port && a.port != 0 && (isWildcard(a) || isWildcard(b)));
}

// Tests the earlier pattern against the later one as if that were a model name. This is sound
// unless a ? in the earlier pattern would match a * in the later.
bool shadows(const Route& earlier, const Route& later) {
  const bool unsound =
      earlier.model.find('?') != std::string::npos && later.model.find('*') != std::string::npos;
  return earlier.model == later.model || (!unsound && earlier.matches(later.model));
}

void checkPortsAndTokens(const Config& config, Warnings& found) {
  if (collide(config.listen, config.admin_listen)) {
    found.push_back(fmt::format("listen and admin.listen both use port {}, so one cannot open",
                                config.listen.port));
  }
  std::map<Sha256, const AdminToken*> tokens;
  for (const AdminToken& token : config.admin.tokens) {
    if (token.secret.is_gone) {
      found.push_back(
          fmt::format("admin: the key_file of {} does not exist, so it admits nobody", token.name));
    } else if (const auto [earlier, is_new] = tokens.emplace(token.secret.digest, &token);
               !is_new) {
      found.push_back(fmt::format("admin: {} has the same token as {}, and does what that may",
                                  token.name, earlier->second->name));
    }
  }
  for (const ClientKey& key : config.keys) {
    if (std::ranges::any_of(key.secrets, &Secret::is_gone)) {
      found.push_back(fmt::format("key {}: its key_file does not exist, so that key is revoked",
                                  quote(key.name)));
    }
    if (std::ranges::any_of(key.secrets,
                            [&tokens](const Secret& own) { return tokens.contains(own.digest); })) {
      found.push_back(fmt::format("key {}: it is also a token of the admin port", quote(key.name)));
    }
  }
  constexpr uint16_t kGrpcPort = 4317;
  if (config.tracing && config.tracing->url.address.port == kGrpcPort) {
    found.emplace_back("tracing.url: port 4317 is usually for gRPC, and OTLP over HTTP has 4318");
  }
}

void checkLimits(const Limits& limits, Warnings& found) {
  if (limits.max_body > limits.max_buffered) {
    found.push_back(fmt::format("limits.max_body ({}) is above limits.max_buffered ({}), so the "
                                "largest bodies can never be buffered",
                                describeSize(limits.max_body), describeSize(limits.max_buffered)));
  }
  if (limits.max_body < kKiB) {
    found.push_back(fmt::format("limits.max_body is only {}; is its unit missing?",
                                describeSize(limits.max_body)));
  }
}

void checkEndpoint(const Config& config, size_t position, Warnings& found) {
  const Endpoint& endpoint = config.endpoints[position];
  const auto warn = [&](const std::string& text) {
    found.push_back(fmt::format("endpoint {}: {}", quote(endpoint.name), text));
  };
  if (std::ranges::none_of(config.routes, [position](const Route& route) {
        return std::ranges::count(route.allEndpoints(), position) > 0;
      })) {
    warn("it is in no route, so it gets no calls");
  }
  if (!endpoint.discovers() && (reaches(endpoint.url.address, config.listen) ||
                                reaches(endpoint.url.address, config.admin_listen))) {
    warn(fmt::format("Warmgate itself listens on {}; move one of the two to another port",
                     endpoint.url.address.text()));
  }
  const auto first = std::ranges::find_if(config.endpoints, [&endpoint](const Endpoint& other) {
    return other.url.sameBase(endpoint.url) && other.api_key_source == endpoint.api_key_source &&
           other.kubernetes == endpoint.kubernetes && other.members_file == endpoint.members_file;
  });
  if (&*first != &endpoint) {
    warn(fmt::format("it has the same URL as {}, and neither will know what the other has cached",
                     quote(first->name)));
  }
  if (endpoint.isThirdParty() && endpoint.api_key.empty() && !config.keys.empty()) {
    warn("it has no api_key_env, and with `keys` no client's credential reaches it");
  }
  if (endpoint.metered && std::ranges::any_of(endpoint.prices.entries, [](const auto& entry) {
        return !entry.second.cache_read;
      })) {
    warn("its prices lack cache_read, so calls that read its cache get no estimate");
  }
  if (endpoint.profile().provider == ApiFamily::Anthropic && endpoint.strip_attribution == true) {
    warn("strip_attribution removes a block that Anthropic needs");
  }
  const Cache& cache = endpoint.cache;
  if (cache.lifetime && cache.release_delay && *cache.lifetime <= *cache.release_delay) {
    warn(fmt::format("cache.lifetime ({}) is not above cache.release_delay ({}), so a prefix is "
                     "cold again before its calls are released",
                     describeDuration(*cache.lifetime), describeDuration(*cache.release_delay)));
  }
}

void checkRoute(const Config& config, const Route& route, Warnings& found) {
  const auto warn = [&](const std::string& text) {
    found.push_back(fmt::format("route {}: {}", quote(route.id()), text));
  };
  const auto first = std::ranges::find_if(
      config.routes, [&route](const Route& other) { return shadows(other, route); });
  if (&*first != route.sides().data()) {
    warn(fmt::format("it is never used, because the earlier route {} takes all its models",
                     quote(first->model)));
  }
  for (const Fallback& fallback : route.fallback) {
    if (fallback.after >= route.queue.max_wait) {
      warn(fmt::format("its fallback to {} has an `after` of at least queue.max_wait, so queued "
                       "calls expire first",
                       quote(config.endpoints[fallback.endpoint].name)));
    }
  }
  if (route.slo_ttft && std::ranges::any_of(route.fallback, [&route](const Fallback& fallback) {
        return fallback.after >= route.slo_ttft;
      })) {
    warn("a fallback has an `after` of at least slo.ttft, so queued calls are refused first");
  }
  if (route.prewarm.mark && std::ranges::none_of(route.allEndpoints(), [&config](size_t at) {
        return config.endpoints[at].profile().isHosted();
      })) {
    warn("prewarm.mark does nothing, because none of its engines is openai or anthropic");
  }
  if (!route.pinned.empty() && !config.keys.empty() && !route.prewarm.shared_by_keys &&
      std::ranges::any_of(route.endpoints, [&config](size_t at) {
        const Endpoint& endpoint = config.endpoints[at];
        return endpoint.engine == EngineKind::Auto || endpoint.profile().takes_cache_salt;
      })) {
    warn("at vLLM and SGLang each key has a cache of its own, so its pinned prefixes help none; "
         "set prewarm.share: route");
  }
  if (route.prewarm.mode == GateMode::Off) {
    if (route.prewarm.mark || route.prewarm.renew) {
      warn("prewarm.mark and prewarm.renew do nothing with mode: off");
    }
    return;
  }
  if (route.queue.max_waiting < 2) {
    warn(fmt::format("queue.max_waiting is {} and held calls may use half of it, so the gate can "
                     "hold none",
                     route.queue.max_waiting));
  }
  const auto& hold_max = route.prewarm.hold_max;
  for (const size_t position : route.endpoints) {
    const Endpoint& endpoint = config.endpoints[position];
    const auto& delay = endpoint.cache.release_delay;
    if (hold_max && delay && *delay >= *hold_max) {
      warn(fmt::format("prewarm.hold_max ({}) is not above the cache.release_delay of {} ({}), so "
                       "holds there time out",
                       describeDuration(*hold_max), quote(endpoint.name),
                       describeDuration(*delay)));
    }
  }
}

void checkCredentials(const Config& config, const Route& route, Warnings& found) {
  const CredentialScope scope(config, route);
  for (const size_t position : route.allEndpoints()) {
    const Endpoint& endpoint = config.endpoints[position];
    if (config.keys.empty() && endpoint.isThirdParty() && endpoint.api_key.empty() &&
        !endpoint.forward_credential && !scope.includes(endpoint, ApiFamily::OpenAi) &&
        !scope.includes(endpoint, ApiFamily::Anthropic)) {
      found.push_back(fmt::format("route {}: {} gets no credential, since the client's is for "
                                  "another origin; set its api_key_env or forward_credential",
                                  quote(route.model), quote(endpoint.name)));
    }
  }
}

} // namespace

std::vector<std::string> warnings(const Config& config) {
  Warnings found;
  checkPortsAndTokens(config, found);
  checkLimits(config.limits, found);
  for (size_t position = 0; position < config.endpoints.size(); ++position) {
    checkEndpoint(config, position, found);
  }
  for (const Route& route : config.routes) {
    checkRoute(config, route, found);
    checkCredentials(config, route, found);
  }
  return found;
}

} // namespace warmgate::config
