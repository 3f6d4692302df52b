#include "config/providers.h"

#include <algorithm>
#include <array>
#include <string>

#include "config/base/text.h"

namespace warmgate::config {
namespace {

// Each pattern covers its subdomains too.
constexpr auto kCompatibleProviders = std::to_array<std::string_view>({
    "*aiplatform.googleapis.com",
    "ai-gateway.vercel.sh",
    "api.cerebras.ai",
    "api.cohere.ai",
    "api.cohere.com",
    "api.deepinfra.com",
    "api.deepseek.com",
    "api.fireworks.ai",
    "api.groq.com",
    "api.minimax.io",
    "api.mistral.ai",
    "api.moonshot.ai",
    "api.moonshot.cn",
    "api.novita.ai",
    "api.perplexity.ai",
    "api.sambanova.ai",
    "api.together.ai",
    "api.together.xyz",
    "api.x.ai",
    "api.z.ai",
    "bedrock-mantle.*.api.aws",
    "bedrock-runtime.*.amazonaws.com",
    "cognitiveservices.azure.com",
    "dashscope*.aliyuncs.com",
    "gateway.ai.cloudflare.com",
    "generativelanguage.googleapis.com",
    "open.bigmodel.cn",
    "openai.azure.com",
    "openrouter.ai",
    "router.huggingface.co",
    "services.ai.azure.com",
});

} // namespace

std::optional<EngineKind> providerAt(std::string_view host) {
  host.remove_suffix(host.ends_with('.') ? 1 : 0);
  const auto is_within = [dotted = "." + lowerCase(host)](std::string_view domain) {
    return globMatches("*." + std::string(domain), dotted);
  };
  if (is_within("api.anthropic.com")) {
    return EngineKind::Anthropic;
  }
  if (is_within("api.openai.com")) {
    return EngineKind::OpenAi;
  }
  return std::ranges::any_of(kCompatibleProviders, is_within) ? std::optional(EngineKind::Generic)
                                                              : std::nullopt;
}

} // namespace warmgate::config
