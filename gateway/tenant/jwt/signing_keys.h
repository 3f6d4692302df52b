#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <string>
#include <string_view>
#include <vector>

#include "config/base/result.h"

struct _cjose_jwk_int; // NOLINT(bugprone-reserved-identifier,readability-identifier-naming)

namespace warmgate::gateway {

// An issuer's public keys, as they were last fetched. It is thread-safe.
class SigningKeys {
public:
  struct Key {
    std::string id;
    std::string type;      // "RSA" or "EC".
    std::string algorithm; // Empty if the issuer does not say.
    std::shared_ptr<_cjose_jwk_int> jwk;
  };
  using Set = std::vector<Key>;

  // Takes a JWK Set. After an error the keys stay as they were.
  Result<void> replace(std::string_view json);
  // Null until the first have been fetched.
  std::shared_ptr<const Set> current() const;
  // It changes when the keys do.
  uint64_t version() const { return version_; }

  // A token has named a key that is not among them.
  void askForMore() { is_wanted_ = true; }
  bool takeWish() { return is_wanted_.exchange(false); }

private:
  mutable std::mutex mutex_;
  std::shared_ptr<const Set> keys_;
  std::string source_;
  std::atomic<uint64_t> version_{0};
  std::atomic<bool> is_wanted_{false};
};

} // namespace warmgate::gateway
