#pragma once

#include <array>
#include <string_view>
#include <vector>

#include "config/config.h"
#include "gateway/http/headers.h"
#include "gateway/refusal.h"
#include "gateway/tenant/tenant.h"

namespace warmgate::gateway {

// Comparing digests gives away neither a secret's bytes nor its length.
class SecretDigest {
public:
  explicit SecretDigest(std::string_view secret);
  bool operator==(const SecretDigest& other) const;

private:
  std::array<unsigned char, 32> bytes_{};
};

// Empty if there is none.
std::string_view bearerToken(const http::Headers& headers);

// Finds a call's tenant among the keys of one config.
class Authenticator {
public:
  Authenticator() = default;
  // A tenant keeps the limiter that the key of the same name had in `earlier`.
  Authenticator(const std::vector<config::ClientKey>& keys, const Authenticator& earlier);

  // Whether a tenant of an earlier config would still be let in.
  bool stillAdmits(const Tenant& tenant) const;
  Result<const Tenant*, Refusal> authenticate(const http::Headers& headers) const;

private:
  struct Key {
    SecretDigest digest;
    Tenant tenant;
  };

  std::vector<Key> keys_;
};

} // namespace warmgate::gateway
