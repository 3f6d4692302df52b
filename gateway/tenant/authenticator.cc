#include "gateway/tenant/authenticator.h"

#include <algorithm>

#include <openssl/crypto.h>
#include <openssl/sha.h>

namespace warmgate::gateway {

using journal::Code;

SecretDigest::SecretDigest(std::string_view secret) {
  SHA256(reinterpret_cast<const unsigned char*>(secret.data()), secret.size(), bytes_.data());
}

bool SecretDigest::operator==(const SecretDigest& other) const {
  return CRYPTO_memcmp(bytes_.data(), other.bytes_.data(), bytes_.size()) == 0;
}

std::string_view bearerToken(const http::Headers& headers) {
  constexpr std::string_view kScheme = "Bearer ";
  const std::string_view value = headers.find("authorization").value_or("");
  if (!http::equalsIgnoringCase(value.substr(0, kScheme.size()), kScheme)) {
    return "";
  }
  return value.substr(std::min(value.find_first_not_of(' ', kScheme.size()), value.size()));
}

Authenticator::Authenticator(const std::vector<config::ClientKey>& keys,
                             const Authenticator& earlier) {
  for (const config::ClientKey& key : keys) {
    const auto same_name = std::ranges::find_if(
        earlier.keys_, [&key](const Key& old) { return old.tenant.name() == key.name; });
    keys_.push_back({SecretDigest(key.secret),
                     {key, same_name != earlier.keys_.end() ? same_name->tenant.limiter
                                                            : std::make_shared<RateLimiter>()}});
  }
}

bool Authenticator::stillAdmits(const Tenant& tenant) const {
  return keys_.empty() ||
         (tenant.hasKey() &&
          std::ranges::count(keys_, SecretDigest(tenant.settings.secret), &Key::digest) > 0);
}

// Agents may send both headers, with a placeholder in one.
Result<const Tenant*, Refusal> Authenticator::authenticate(const http::Headers& headers) const {
  if (keys_.empty()) {
    return &Tenant::anonymous();
  }
  const Tenant* found = nullptr;
  bool any_given = false;
  for (const std::string_view given :
       {headers.find("x-api-key").value_or(""), headers.find("api-key").value_or(""),
        bearerToken(headers)}) {
    if (given.empty()) {
      continue;
    }
    any_given = true;
    const SecretDigest digest(given);
    for (const Key& key : keys_) {
      found = key.digest == digest ? &key.tenant : found;
    }
  }
  if (found == nullptr) {
    return fail(Refusal{Code::Unauthorized,
                        any_given ? "the key is not one of this gateway's"
                                  : "a key is needed, as Authorization: Bearer KEY or x-api-key"});
  }
  return found;
}

} // namespace warmgate::gateway
