#pragma once

#include <string>
#include <string_view>

#include "config/config.h"
#include "router/protocol/api.h"

namespace warmgate::router {

// What a request is translated for: an API, and what its servers differ in.
struct Form {
  Api api = Api::Chat;
  bool is_hosted = false; // OpenAI and Anthropic check ids and members that engines let pass.
  bool takes_effort = false;
  bool limits_completion_tokens = false; // It refuses `max_tokens`.

  // `engine` is what the endpoint has turned out to be.
  static Form of(Api api, const config::Endpoint& endpoint, const config::EngineProfile& engine,
                 std::string_view model);
  bool operator==(const Form&) const = default;
};

inline bool isTranslatable(Api api) {
  return api == Api::Chat || api == Api::Responses || api == Api::Messages;
}

// By its config alone. A path that is not gated goes with the API that it belongs to.
bool serves(const config::Endpoint& endpoint, Api api, std::string_view path = {});
// The APIs to translate into for this endpoint, the best first.
std::span<const Api> apisToTry(const config::Endpoint& endpoint);
// The API that a call would be translated into for one of a route's endpoints, by the config alone.
std::optional<Api> translationAt(const config::Config& config, const config::Route& route,
                                 size_t position, Api from);

} // namespace warmgate::router
