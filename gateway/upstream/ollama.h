#pragma once

#include "config/base/json.h"
#include "gateway/http/client/fetch.h"

namespace warmgate::gateway {

// Nothing in Ollama's list of models tells it from other servers.
constexpr std::string_view kOllamaPage = "/api/version";

inline bool isOllama(const http::Response& to_its_page) {
  const Json answer = Json::parse(to_its_page.body).value_or(Json());
  return to_its_page.head.succeeded() && answer.items.size() == 1 &&
         answer["version"].is(Json::Kind::String);
}

} // namespace warmgate::gateway
