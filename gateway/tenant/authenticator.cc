#include "gateway/tenant/authenticator.h"

#include <algorithm>

#include <fmt/core.h>
#include <openssl/crypto.h>
#include <openssl/sha.h>

namespace warmgate::gateway {
namespace {

using journal::Code;
using Seconds = std::chrono::duration<double>;

// A second's worth of calls may come at once.
double burstOf(double rate) {
  return std::max(rate, 1.0);
}

Duration timeFor(double calls, double rate) {
  return std::chrono::ceil<Duration>(Seconds(calls / rate));
}

} // namespace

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

Result<RateLimiter::Permit, Refusal> RateLimiter::admit(const config::ClientKey& limits, MonoTime now) {
  const std::lock_guard lock(mutex_);
  if (in_flight_ >= limits.max_in_flight.value_or(SIZE_MAX)) {
    return fail(Refusal{Code::RateLimited,
                        fmt::format("the key {} has as many calls in flight as it may: {}",
                                    limits.name, in_flight_)});
  }
  if (const std::optional<double> rate = limits.requests_per_second) {
    refill(*rate, now);
    if (const double missing = spent_ + 1 - burstOf(*rate); missing > 0) {
      return fail(Refusal{Code::RateLimited,
                          fmt::format("the key {} may make {} calls a second", limits.name, *rate),
                          refilled_until_ - now + timeFor(missing, *rate)});
    }
    ++spent_;
  }
  return takePermit();
}

RateLimiter::Permit RateLimiter::chargePrewarm(const config::ClientKey& limits, Permit senders,
                                       MonoTime now) {
  const std::lock_guard lock(mutex_);
  if (const std::optional<double> rate = limits.requests_per_second) {
    refill(*rate, now);
    refilled_until_ += timeFor(1, *rate);
  }
  return senders ? std::move(senders) : takePermit();
}

RateLimiter::Permit RateLimiter::takePermit() {
  ++in_flight_;
  return {this, [usage = shared_from_this()](const void*) {
            const std::lock_guard lock(usage->mutex_);
            --usage->in_flight_;
          }};
}

void RateLimiter::refill(double rate, MonoTime now) {
  if (now > refilled_until_) {
    const Seconds passed = now - std::exchange(refilled_until_, now);
    spent_ = std::max(std::min(spent_, burstOf(rate)) - passed.count() * rate, 0.0);
  }
}

Authenticator::Authenticator(const std::vector<config::ClientKey>& keys, const Authenticator& earlier) {
  for (const config::ClientKey& key : keys) {
    const auto namesake = std::ranges::find_if(
        earlier.keys_, [&key](const Key& old) { return old.settings.name == key.name; });
    keys_.push_back(
        {key, SecretDigest(key.secret),
         namesake != earlier.keys_.end() ? namesake->usage : std::make_shared<RateLimiter>()});
  }
}

bool Authenticator::stillAdmits(const Key* key) const {
  return keys_.empty() ||
         (key != nullptr && std::ranges::count(keys_, key->digest, &Key::digest) > 0);
}

// Agents may send both headers, with a placeholder in one.
Result<const Authenticator::Key*, Refusal> Authenticator::authenticate(const http::Headers& headers) const {
  if (keys_.empty()) {
    return nullptr;
  }
  const Key* found = nullptr;
  bool any_given = false;
  for (const std::string_view given :
       {headers.find("x-api-key").value_or(""), bearerToken(headers)}) {
    if (given.empty()) {
      continue;
    }
    any_given = true;
    const SecretDigest digest(given);
    for (const Key& key : keys_) {
      found = key.digest == digest ? &key : found;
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
