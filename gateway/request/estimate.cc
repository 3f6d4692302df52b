#include "gateway/request/estimate.h"

#include <algorithm>

#include <fmt/core.h>

#include "config/base/text.h"
#include "journal/pricing.h"

namespace warmgate::gateway {
namespace {

constexpr size_t kUsualBytesInToken = 4;
constexpr size_t kTemplateTokens = 1024; // What a chat template may add, as it does for tools.
constexpr size_t kUsualOutputTokens = 1024;
constexpr size_t kOutputTokensIfUnlimited = 32'768;
constexpr size_t kMostCounted = 1'000'000;

Amount mostOf(const Amount& one, const Amount& other) {
  return {std::max(one.tokens, other.tokens), std::max(one.usd_nanos, other.usd_nanos)};
}

} // namespace

// At worst each byte is a token, none is cached, and the output runs to its limit.
Result<Estimate, Refusal> estimateOf(const ClientRequest& request, const config::Route& route,
                                     int32_t day) {
  const router::Request& parsed = request.parsed;
  const router::ScannedBody& scan = parsed.scan;
  const size_t limit =
      std::min(scan.max_output_tokens.value_or(kOutputTokensIfUnlimited), kMostCounted);
  const size_t usual = parsed.dialect().isGated() ? kUsualOutputTokens : 0;
  const size_t choices = scan.sequences();
  const size_t text = scan.layout.is_form ? 0 : parsed.body.size();
  const auto input =
      static_cast<int64_t>((parsed.prompt ? parsed.prompt->length() : text) / kUsualBytesInToken);
  const auto output = static_cast<int64_t>(std::min(limit, usual) * choices);
  const auto most_input = std::max(input, static_cast<int64_t>(text + kTemplateTokens));
  const auto most_output = static_cast<int64_t>(limit * choices);

  Estimate estimate{day, {input + output}, {most_input + most_output}};
  const ConfigSnapshot& snapshot = *request.snapshot();
  const std::optional<config::Budget>& budget = request.tenant().settings.budget;
  for (const size_t position : snapshot.traitsOf(route).priced_alike) {
    const config::Endpoint& endpoint = snapshot.config.endpoints[position];
    const std::string& model =
        route.modelAt(position).empty() ? scan.model : route.modelAt(position);
    if (const std::optional<config::Prices> prices = endpoint.prices.find(model)) {
      const journal::Tariff tariff{*prices, endpoint.metered};
      estimate.expected = mostOf(estimate.expected, coldAmountOf(input, output, tariff, false));
      estimate.worst = mostOf(estimate.worst, coldAmountOf(most_input, most_output, tariff, true));
    } else if (budget && budget->is_in_dollars) {
      return fail(Refusal{journal::Code::Forbidden,
                          fmt::format("the key {} has a budget in dollars, and the model {} has "
                                      "no price",
                                      request.keyName(), config::quote(model))});
    }
  }
  return estimate;
}

} // namespace warmgate::gateway
