#include "gateway/tenant/jwt/jwt.h"

#include <algorithm>
#include <span>

#include <cjose/cjose.h>
#include <fmt/format.h>
#include <openssl/err.h>

#include "config/base/json.h"
#include "config/base/text.h"
#include "config/base/wall_time.h"

namespace warmgate::gateway {
namespace {

constexpr int64_t kLeewayUs = 30'000'000;

tl::unexpected<Refusal> invalid(std::string_view cause) {
  return fail(Refusal{journal::Code::Unauthorized, fmt::format("the token {}", cause)});
}

// A null value unless it is an object in base64url.
Json decodePart(std::string_view part) {
  uint8_t* bytes = nullptr;
  size_t size = 0;
  if (part.empty() || !cjose_base64url_decode(part.data(), part.size(), &bytes, &size, nullptr)) {
    return {};
  }
  const std::unique_ptr<uint8_t, cjose_dealloc_fn_t> owned(bytes, cjose_get_dealloc());
  const Json json = Json::parse({reinterpret_cast<const char*>(bytes), size}).value_or(Json());
  return json.is(Json::Kind::Object) ? json : Json();
}

// A claim may be one string or a list of them.
std::vector<std::string> textsOf(const Json& claim) {
  std::vector<std::string> texts;
  for (const Json& item :
       claim.is(Json::Kind::Array) ? std::span(claim.items) : std::span(&claim, 1)) {
    if (item.is(Json::Kind::String)) {
      texts.push_back(item.text);
    }
  }
  return texts;
}

std::optional<int64_t> momentOf(const Json& claim) {
  constexpr double kLatestSeconds = 2.5e11;
  const std::optional<double> seconds = claim.number();
  return seconds
             ? std::optional(static_cast<int64_t>(std::clamp(*seconds, 0.0, kLatestSeconds) * 1e6))
             : std::nullopt;
}

bool isSignedBy(std::string_view token, const SigningKeys::Key& key) {
  const std::unique_ptr<cjose_jws_t, void (*)(cjose_jws_t*)> jws(
      cjose_jws_import(token.data(), token.size(), nullptr), cjose_jws_release);
  const bool is_signed = jws && cjose_jws_verify(jws.get(), key.jwk.get(), nullptr);
  ERR_clear_error(); // TLS would take these errors for its own.
  return is_signed;
}

Result<void, Refusal> checkSignature(std::string_view token, const Json& header,
                                     const config::Jwt& settings, SigningKeys& keys) {
  const std::string& algorithm = header["alg"].text;
  if (config::lowerCase(algorithm) == "none" || token.ends_with('.')) {
    return invalid("is unsigned");
  }
  if (std::ranges::count(settings.algorithms, algorithm) == 0) {
    return invalid(fmt::format("has the algorithm {}, and this gateway takes {}",
                               config::quote(algorithm), fmt::join(settings.algorithms, ", ")));
  }
  if (!header["crit"].isNull()) {
    return invalid("needs an extension that this gateway does not know");
  }
  const std::shared_ptr<const SigningKeys::Set> known = keys.current();
  if (!known) {
    return fail(Refusal{.code = journal::Code::Unauthorized,
                        .message = "the token cannot be checked until its issuer's keys have been "
                                   "fetched; the gateway's log says why they have not",
                        .status = 503});
  }
  const std::string& id = header["kid"].text;
  bool is_known = false;
  for (const SigningKeys::Key& key : *known) {
    is_known = is_known || key.id == id;
    if ((id.empty() || key.id == id) && (key.algorithm.empty() || key.algorithm == algorithm) &&
        key.type == (algorithm.starts_with("ES") ? "EC" : "RSA") && isSignedBy(token, key)) {
      return {};
    }
  }
  keys.askForMore();
  return invalid(is_known || id.empty()
                     ? "has a signature that its issuer's keys do not verify"
                     : "is signed by a key that its issuer is not known to have");
}

Result<Claims, Refusal> checkClaims(const Json& claims, const config::Jwt& settings,
                                    int64_t now_us) {
  if (claims["iss"].text != settings.issuer) {
    return invalid(fmt::format("has the issuer {}, and not {}", config::quote(claims["iss"].text),
                               config::quote(settings.issuer)));
  }
  if (std::ranges::count(textsOf(claims["aud"]), settings.audience) == 0) {
    return invalid(fmt::format("is not for the audience {}", config::quote(settings.audience)));
  }
  const std::optional<int64_t> expires_us = momentOf(claims["exp"]);
  if (!expires_us || now_us >= *expires_us + kLeewayUs) {
    return invalid(expires_us ? "expired at " + isoTime(*expires_us) : "has no expiry");
  }
  if (const auto begins_us = momentOf(claims["nbf"]);
      begins_us && now_us < *begins_us - kLeewayUs) {
    return invalid("is not valid before " + isoTime(*begins_us));
  }
  return Claims{claims["sub"].text, textsOf(claims[settings.key_claim]), *expires_us + kLeewayUs};
}

} // namespace

bool looksLikeJwt(std::string_view text) {
  return text.starts_with("ey") && std::ranges::count(text, '.') == 2;
}

Result<Claims, Refusal> verifyJwt(std::string_view token, const config::Jwt& settings,
                                  SigningKeys& keys, int64_t now_us) {
  const size_t first = token.find('.');
  const Json header = decodePart(token.substr(0, first));
  const Json claims = decodePart(token.substr(first + 1, token.rfind('.') - first - 1));
  if (header.isNull() || claims.isNull()) {
    return invalid("is malformed");
  }
  return checkSignature(token, header, settings, keys).and_then([&] {
    return checkClaims(claims, settings, now_us);
  });
}

} // namespace warmgate::gateway
