#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "config/config.h"
#include "gateway/refusal.h"
#include "gateway/tenant/jwt/signing_keys.h"

namespace warmgate::gateway {

struct Claims {
  std::string subject;
  std::vector<std::string> key_names; // The values of `key_claim`.
  int64_t expires_us = 0;             // With the leeway for clocks.
};

bool looksLikeJwt(std::string_view text);

// The error names the first check that the token fails.
Result<Claims, Refusal> verifyJwt(std::string_view token, const config::Jwt& settings,
                                  SigningKeys& keys, int64_t now_us);

} // namespace warmgate::gateway
