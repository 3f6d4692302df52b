#include "config/credential_scope.h"

#include <algorithm>

namespace warmgate::config {
namespace {

auto originOf(const Url& url) {
  return std::tie(url.https, url.address.host, url.address.port);
}

// A provider that lacks the client's API is not the one whose key that client has. The operator's
// own engines check the same key in every API.
bool mayBeIssuer(const Endpoint& endpoint, ApiFamily family) {
  const auto is_of_family = [family](const std::string& api) {
    return (api == "messages") == (family == ApiFamily::Anthropic);
  };
  return endpoint.profile().serves(family) && (!endpoint.isThirdParty() || endpoint.apis.empty() ||
                                               std::ranges::any_of(endpoint.apis, is_of_family));
}

} // namespace

CredentialScope::CredentialScope(const Config& config, const Route& route)
    : has_keys_(!config.keys.empty()), openai_(originsOf(config, route, ApiFamily::OpenAi)),
      anthropic_(originsOf(config, route, ApiFamily::Anthropic)) {
  for (const size_t position : route.endpoints) {
    const Endpoint& endpoint = config.endpoints[position];
    if (endpoint.isThirdParty() && endpoint.api_key.empty() && !has_keys_) {
      own_.clear(); // The client's cookies and tokens might be meant for that provider.
      return;
    }
    own_.insert(originOf(endpoint.url));
  }
}

bool CredentialScope::includesForExtras(const Endpoint& endpoint) const {
  return !endpoint.isThirdParty() &&
         endpoint.forward_credential.value_or(own_.contains(originOf(endpoint.url)));
}

// A client's credential must reach only its issuer. We assume that is the route's first provider
// with no key of its own. If there is none, it is the operator, whose engines may share one key.
CredentialScope::Origins CredentialScope::originsOf(const Config& config, const Route& route,
                                                    ApiFamily family) {
  Origins origins;
  for (const size_t position : route.endpoints) {
    const Endpoint& endpoint = config.endpoints[position];
    if (!mayBeIssuer(endpoint, family) || !endpoint.api_key.empty() ||
        endpoint.forward_credential == false) {
      continue;
    }
    if (endpoint.isThirdParty()) {
      return {originOf(endpoint.url)};
    }
    origins.insert(originOf(endpoint.url));
  }
  return origins;
}

bool CredentialScope::includes(const Endpoint& endpoint, ApiFamily family) const {
  return !has_keys_ && endpoint.api_key.empty() &&
         endpoint.forward_credential.value_or(
             (family == ApiFamily::Anthropic ? anthropic_ : openai_)
                 .contains(originOf(endpoint.url)));
}

} // namespace warmgate::config
