#include "gateway/tenant/jwt/signing_keys.h"

#include <utility>

#include <cjose/jwk.h>
#include <openssl/err.h>

#include "config/base/json.h"

namespace warmgate::gateway {
namespace {

constexpr size_t kMaxSigningKeys = 64;
constexpr size_t kLeastRsaBits = 2048;

} // namespace

// A set may hold keys of other kinds, or for encryption, and those are skipped.
Result<void> SigningKeys::replace(std::string_view json) {
  const Json set = Json::parse(json).value_or(Json());
  if (!set["keys"].is(Json::Kind::Array)) {
    return fail("its answer is not a JWK Set");
  }
  Set keys;
  for (const Json& entry : set["keys"].items) {
    const std::string& type = entry["kty"].text;
    if ((type != "RSA" && type != "EC") || entry["use"].text == "enc" ||
        keys.size() == kMaxSigningKeys) {
      continue;
    }
    const std::string text = entry.compact();
    const std::shared_ptr<cjose_jwk_t> jwk(cjose_jwk_import(text.data(), text.size(), nullptr),
                                           cjose_jwk_release);
    if (jwk && (type != "RSA" || cjose_jwk_get_keysize(jwk.get(), nullptr) >= kLeastRsaBits)) {
      keys.push_back({entry["kid"].text, type, entry["alg"].text, jwk});
    }
  }
  ERR_clear_error(); // TLS would take these errors for its own.
  const std::lock_guard lock(mutex_);
  if (std::exchange(source_, json) != json) {
    keys_ = std::make_shared<const Set>(std::move(keys));
    ++version_;
  }
  return {};
}

std::shared_ptr<const SigningKeys::Set> SigningKeys::current() const {
  const std::lock_guard lock(mutex_);
  return keys_;
}

} // namespace warmgate::gateway
