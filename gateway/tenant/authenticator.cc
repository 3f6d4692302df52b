#include "gateway/tenant/authenticator.h"

#include <algorithm>

#include <fmt/core.h>

#include "config/base/assertion.h"
#include "config/base/text.h"
#include "config/base/wall_time.h"
#include "gateway/tenant/jwt/jwt.h"

namespace warmgate::gateway {
namespace {

using journal::Code;

constexpr size_t kMaxVerifiedTokens = 16'384;

bool hasSameKeys(const std::optional<config::Jwt>& one, const std::optional<config::Jwt>& other) {
  return one && other && one->issuer == other->issuer;
}

} // namespace

std::string_view bearerToken(const http::Headers& headers) {
  constexpr std::string_view kScheme = "Bearer ";
  const std::string_view value = headers.find("authorization").value_or("");
  if (!http::equalsIgnoringCase(value.substr(0, kScheme.size()), kScheme)) {
    return "";
  }
  return value.substr(std::min(value.find_first_not_of(' ', kScheme.size()), value.size()));
}

Authenticator::Authenticator(const config::Config& config, const Authenticator* earlier)
    : config_(config),
      accounts_(earlier != nullptr ? earlier->accounts_ : std::make_shared<Accounts>()) {
  tenants_.reserve(config.keys.size());
  for (const config::ClientKey& key : config.keys) {
    const Tenant& tenant = tenants_.emplace_back(Tenant{key, accounts_->findOrAdd(key.name)});
    has_budgets_ = has_budgets_ || key.budget;
    by_name_.emplace(key.name, &tenant);
    for (const config::Secret& secret : key.secrets) {
      by_digest_.emplace(secret.digest, Key{&tenant, &secret});
    }
  }
  if (earlier != nullptr && hasSameKeys(earlier->config_.jwt, config.jwt)) {
    signing_keys_ = earlier->signing_keys_;
  } else if (config.jwt) {
    signing_keys_ = std::make_shared<SigningKeys>();
  }
}

void Authenticator::applyLimits() const {
  for (const Tenant& tenant : tenants_) {
    tenant.account->configure(tenant.settings);
  }
  accounts_->dropUnused(journal::dayOf(wallMicros()));
}

const Tenant* Authenticator::find(std::string_view name) const {
  const auto found = by_name_.find(name);
  return found != by_name_.end() ? found->second : nullptr;
}

bool Authenticator::stillAdmits(const Caller& caller) const {
  if (tenants_.empty() || caller.key == config::Sha256()) {
    return tenants_.empty() || (config_.jwt && find(caller.tenant->name()) != nullptr);
  }
  const auto key = by_digest_.find(caller.key);
  return key != by_digest_.end() && !key->second.secret->hasExpiredBy(wallMicros());
}

// Agents may send several of these headers, with a placeholder in some.
Result<Caller, Refusal> Authenticator::authenticate(const http::Headers& headers) const {
  if (tenants_.empty()) {
    return Caller();
  }
  std::optional<Refusal> refusal;
  bool any_given = false;
  for (const std::string_view given : {bearerToken(headers), headers.find("api-key").value_or(""),
                                       headers.find("x-api-key").value_or("")}) {
    if (given.empty()) {
      continue;
    }
    any_given = true;
    auto caller = identify(given);
    if (caller && caller->tenant->hasKey()) {
      return caller;
    }
    if (!caller && !refusal) {
      refusal = std::move(caller.error());
    }
  }
  return fail(refusal.value_or(
      Refusal{Code::Unauthorized,
              any_given ? "the key is not one of this gateway's"
                        : "a key is needed, as Authorization: Bearer KEY or x-api-key"}));
}

// Anonymous if it is neither a known key nor a JWT.
Result<Caller, Refusal> Authenticator::identify(std::string_view given) const {
  const config::Sha256 digest = config::sha256(given);
  const auto key = by_digest_.find(digest);
  if (key == by_digest_.end()) {
    return signing_keys_ && looksLikeJwt(given) ? identifyToken(given, digest) : Caller();
  }
  if (const std::optional<int64_t> expires_us = key->second.secret->expires_us;
      expires_us && wallMicros() >= *expires_us) {
    return fail(Refusal{Code::Unauthorized, "the key expired at " + isoTime(*expires_us)});
  }
  return Caller{key->second.tenant, digest};
}

// Checking a signature costs as much as the rest of a call, so that is done once for each token.
Result<Caller, Refusal> Authenticator::identifyToken(std::string_view token,
                                                     const config::Sha256& digest) const {
  const int64_t now_us = wallMicros();
  const uint64_t keys_version = signing_keys_->version();
  {
    const std::lock_guard lock(mutex_);
    if (const Verified* known = verified_.touch(digest);
        known != nullptr && now_us < known->expires_us && known->keys_version == keys_version) {
      return known->caller;
    }
  }
  const config::Jwt& settings = ensured(config_.jwt);
  const Result<Claims, Refusal> claims = verifyJwt(token, settings, *signing_keys_, now_us);
  if (!claims) {
    return fail(claims.error());
  }
  const auto name = std::ranges::find_if(
      claims->key_names, [this](const std::string& each) { return find(each) != nullptr; });
  if (name == claims->key_names.end()) {
    return fail(Refusal{Code::Forbidden, fmt::format("the token's claim {} names none of this "
                                                     "gateway's keys",
                                                     config::quote(settings.key_claim))});
  }
  const std::lock_guard lock(mutex_);
  if (verified_.size() >= kMaxVerifiedTokens) {
    verified_.dropOldest();
  }
  return verified_
      .put(digest, {{find(*name), {}, claims->subject}, claims->expires_us, keys_version})
      .caller;
}

} // namespace warmgate::gateway
