#include "tools/sim/api/access.h"

namespace warmgate::sim {
namespace {

std::string_view credentialIn(const http::Headers& headers, Provider provider) {
  if (const auto key = headers.find("x-api-key"); key && provider != Provider::OpenAi) {
    return *key;
  }
  constexpr std::string_view kScheme = "bearer ";
  const std::string_view given = headers.find("authorization").value_or("");
  return http::equalsIgnoringCase(given.substr(0, kScheme.size()), kScheme)
             ? given.substr(kScheme.size())
             : "";
}

} // namespace

Result<Caller, ApiError> admitCaller(const http::Headers& headers, const Options& options) {
  const std::string_view credential = credentialIn(headers, options.provider);
  if (!options.api_key.empty() && credential != options.api_key) {
    return fail(ApiError{401, "the API key is missing or wrong", "invalid_api_key"});
  }
  if (options.provider == Provider::Anthropic && !headers.find("anthropic-version")) {
    return fail(ApiError{400, "the anthropic-version header is required"});
  }
  // A self-hosted engine has one cache for all.
  return Caller{.credential = std::string(options.provider == Provider::None ? "" : credential),
                .uses_betas = headers.find("anthropic-beta").has_value()};
}

} // namespace warmgate::sim
