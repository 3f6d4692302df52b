#pragma once

#include <array>
#include <memory>
#include <mutex>
#include <string_view>
#include <vector>

#include "config/config.h"
#include "gateway/http/headers.h"
#include "gateway/refusal.h"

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

// What one key is using. It outlasts reloads, and any thread may use it.
class RateLimiter : public std::enable_shared_from_this<RateLimiter> {
public:
  // A call is in flight for as long as its permit is kept.
  using Permit = std::shared_ptr<const void>;

  Result<Permit, Refusal> admit(const config::ClientKey& limits, MonoTime now);
  // A pre-warm is never refused. It sits in its sender's permit, if that is still there, and it
  // delays the key's later calls rather than those of its own burst.
  Permit chargePrewarm(const config::ClientKey& limits, Permit senders, MonoTime now);

private:
  Permit takePermit();
  void refill(double rate, MonoTime now);

  std::mutex mutex_;
  size_t in_flight_ = 0;
  double spent_ = 0; // Of the calls that may come at once.
  MonoTime refilled_until_;
};

// The keys of one config.
class Authenticator {
public:
  struct Key {
    config::ClientKey settings;
    SecretDigest digest;
    std::shared_ptr<RateLimiter> usage;
  };

  Authenticator() = default;
  // A key keeps the usage of its namesake in `earlier`.
  Authenticator(const std::vector<config::ClientKey>& keys, const Authenticator& earlier);

  // Whether a call that was let in with this key, or with none, still would be.
  bool stillAdmits(const Key* key) const;
  // Null if calls need no key.
  Result<const Key*, Refusal> authenticate(const http::Headers& headers) const;

private:
  std::vector<Key> keys_;
};

} // namespace warmgate::gateway
