#include "router/protocol/translate/form.h"

#include <algorithm>
#include <array>

#include "config/base/text.h"
#include "router/protocol/dialect.h"

namespace warmgate::router {
namespace {

// Claude's models before 4.6 refuse adaptive thinking.
bool thinksAdaptively(std::string_view model) {
  constexpr std::array kOlder = {"claude-3", "-4-0", "-4-1", "-4-5", "-4-2025"};
  return std::ranges::none_of(kOlder, [model](auto part) { return config::contains(model, part); });
}

} // namespace

Form Form::of(Api api, const config::Endpoint& endpoint, const config::EngineProfile& engine,
              std::string_view model) {
  if (api == Api::Messages) {
    return {api, engine.isHosted(), engine.isHosted() && thinksAdaptively(model)};
  }
  // Ollama and many providers refuse an effort for a model that does not reason.
  const bool reasons = rulesFor(endpoint, model).reasons;
  return {api, engine.isHosted(), reasons || engine.is_paged || engine.has_slots,
          reasons || engine.isHosted()};
}

bool serves(const config::Endpoint& endpoint, Api api, std::string_view path) {
  if (api == Api::OtherAnthropic) {
    api = Api::Messages;
  } else if (api == Api::OtherOpenAi && path.starts_with("/v1/responses/")) {
    api = Api::Responses;
  }
  const Dialect& dialect = dialectOf(api);
  return endpoint.apis.empty() || !dialect.isGated()
             ? endpoint.profile().serves(dialect.family)
             : std::ranges::count(endpoint.apis, dialect.name) > 0;
}

// OpenAI returns a model's reasoning, and takes it back, only in the Responses API.
std::span<const Api> apisToTry(const config::Endpoint& endpoint) {
  static constexpr std::array kAtOpenAi = {Api::Responses, Api::Chat, Api::Messages};
  static constexpr std::array kElsewhere = {Api::Chat, Api::Messages, Api::Responses};
  return endpoint.profile().provider == config::ApiFamily::OpenAi ? kAtOpenAi : kElsewhere;
}

std::optional<Api> translationAt(const config::Config& config, const config::Route& route,
                                 size_t position, Api from) {
  const config::Endpoint& endpoint = config.endpoints[position];
  const auto fallback = std::ranges::find(route.fallback, position, &config::Fallback::endpoint);
  const bool is_allowed = (fallback != route.fallback.end() && !fallback->model.empty()) ||
                          std::ranges::none_of(route.endpoints, [&](size_t own) {
                            return serves(config.endpoints[own], from);
                          });
  if (route.translates && isTranslatable(from) && is_allowed && !serves(endpoint, from)) {
    for (const Api api : apisToTry(endpoint)) {
      if (serves(endpoint, api)) {
        return api;
      }
    }
  }
  return std::nullopt;
}

} // namespace warmgate::router
