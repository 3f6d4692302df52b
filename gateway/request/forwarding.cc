#include "gateway/request/forwarding.h"

#include <algorithm>
#include <array>
#include <span>

#include "config/base/text.h"

namespace warmgate::gateway {
namespace {

// The credential headers of the providers' APIs. The later ones choose the account that pays.
constexpr auto kApiCredentials = std::to_array<std::string_view>(
    {"authorization", "x-api-key", "api-key", "x-goog-api-key", "cf-aig-authorization",
     "anthropic-user-profile-id", "anthropic-workspace-id", "chatgpt-account-id",
     "openai-organization", "openai-project", "x-goog-user-project"});

// Any other name with one of these endings is taken for a credential too.
constexpr auto kCredentialEndings = std::to_array<std::string_view>(
    {"cookie", "auth", "authorization", "token", "secret", "password", "jwt", "jwt-assertion",
     "api-key", "api_key", "apikey", "access-key", "subscription-key", "functions-key"});

// The last is for Warmgate's own simulation of a provider.
constexpr auto kApiHeaders = std::to_array<std::string_view>(
    {"accept", "anthropic-beta", "anthropic-version", "content-type", "http-referer",
     "idempotency-key", "openai-beta", "user-agent", "x-app", "x-client-request-id", "x-title",
     "x-sim-fault"});

// These headers describe the client's own request, and would be wrong on a pre-warm.
constexpr auto kOfOneRequest = std::to_array<std::string_view>(
    {"accept", "content-digest", "content-md5", "digest", "idempotency-key", "x-client-request-id",
     "traceparent", "tracestate", "x-trace-id"});

bool isAmong(std::string_view name, std::span<const std::string_view> names) {
  return std::ranges::find(names, name) != names.end();
}

bool isCredential(std::string_view name) {
  return isAmong(name, kApiCredentials) ||
         std::ranges::any_of(kCredentialEndings,
                             [name](std::string_view ending) { return name.ends_with(ending); });
}

bool isCredentialParameter(std::string_view name) {
  return name == "key" || name == "code" || name == "sig" || isCredential(name);
}

// Engines and their sidecars take a hand-off's peer, a rank or a priority from these.
bool steersEngine(std::string_view name) {
  return name.starts_with("x-override-") || name.starts_with("x-prefiller-") ||
         name.starts_with("x-sgl-") || name == "x-data-parallel-rank" || name == "x-vllm-priority";
}

bool isForwarded(std::string_view name, const Forwarding& forwarding) {
  if (name == "x-request-id" || name == "accept-encoding" || name == "content-encoding" ||
      name.starts_with("x-warmgate-") || (forwarding.for_prewarm && isAmong(name, kOfOneRequest))) {
    return false;
  }
  if (isCredential(name)) {
    return isAmong(name, kApiCredentials) ? forwarding.passes_credential : forwarding.passes_extras;
  }
  if (forwarding.to_third_party) {
    return isAmong(name, kApiHeaders) || name.starts_with("x-stainless-");
  }
  return !forwarding.has_key || !steersEngine(name);
}

} // namespace

http::Headers headersToForward(const http::Headers& headers, const Forwarding& forwarding) {
  return http::endToEnd(
      headers, [&forwarding](std::string_view name) { return !isForwarded(name, forwarding); });
}

void forEachParameter(
    const http::RequestHead& head,
    const std::function<void(const std::string&, const std::string&, std::string_view)>& visit) {
  for (std::string_view rest = std::string_view(head.target).substr(head.path().size());
       !rest.empty();) {
    const std::string_view text = rest.substr(1, rest.find('&', 1) - 1);
    rest.remove_prefix(1 + text.size());
    const size_t equals = std::min(text.find('='), text.size());
    visit(config::lowerCase(config::percentDecoded(text.substr(0, equals))),
          config::percentDecoded(text.substr(std::min(equals + 1, text.size()))), text);
  }
}

std::string targetWithoutCredentials(const http::RequestHead& head) {
  std::string target(head.path());
  forEachParameter(head, [&](const std::string& name, const std::string&, std::string_view text) {
    if (!isCredentialParameter(name)) {
      target.append(target.size() == head.path().size() ? "?" : "&").append(text);
    }
  });
  return target;
}

void normalizeAzureTarget(http::RequestHead& head) {
  std::string_view rest = head.path();
  if (!config::takePrefix(rest, "/openai/")) {
    return;
  }
  if (!config::takePrefix(rest, "v1/") && config::takePrefix(rest, "deployments/")) {
    rest.remove_prefix(rest.find('/') + 1);
  }
  std::string target = "/v1/" + std::string(rest);
  const size_t path_size = target.size();
  forEachParameter(head, [&](const std::string& name, const std::string&, std::string_view text) {
    if (name != "api-version") {
      target.append(target.size() == path_size ? "?" : "&").append(text);
    }
  });
  head.target = std::move(target);
}

// Any header might hold a secret, so only those that can change a prompt's meaning are kept.
http::RequestHead headToStore(const http::RequestHead& head) {
  static constexpr auto kKept = std::to_array<std::string_view>(
      {"anthropic-beta", "anthropic-version", "content-type", "openai-beta"});
  return {"POST", std::string(head.path()), http::endToEnd(head.headers, [](std::string_view name) {
            return !isAmong(name, kKept);
          })};
}

// A sum, so that the order of the headers makes no difference.
router::Hash credentialOf(const http::RequestHead& head, const router::Hasher& hasher) {
  router::Hash sum;
  const auto add = [&](std::string_view name, std::string_view value) {
    const router::Hash one = hasher.chain(hasher.of(name), hasher.of(value));
    sum = {sum.low + one.low, sum.high + one.high};
  };
  for (size_t i = 0; i < head.headers.size(); ++i) {
    if (const auto [name, value] = head.headers[i]; isCredential(name)) {
      add(name, value);
    }
  }
  forEachParameter(head, [&add](const std::string& name, const std::string& value, auto) {
    if (isCredentialParameter(name)) {
      add(name, value);
    }
  });
  return sum;
}

} // namespace warmgate::gateway
