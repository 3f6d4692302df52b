#include "router/api/api.h"

#include <fmt/core.h>

#include "router/api/json_text.h"

namespace warmgate::router {

std::optional<Api> apiAt(std::string_view path) {
  if (path == "/v1/chat/completions") {
    return Api::Chat;
  }
  if (path == "/v1/completions") {
    return Api::Completions;
  }
  return std::nullopt;
}

std::string_view name(Api api) {
  return api == Api::Chat ? "chat" : "completions";
}

std::string errorBody(journal::Code code, std::string_view message) {
  const int status = journal::info(code).status;
  const bool clients_fault = status >= 400 && status < 500;
  return fmt::format(R"({{"error":{{"message":{},"type":"{}","param":null,"code":"{}"}}}})",
                     quoteJson(message), clients_fault ? "invalid_request_error" : "server_error",
                     journal::name(code));
}

std::string errorEvent(journal::Code code, std::string_view message) {
  return "data: " + errorBody(code, message) + "\n\n";
}

} // namespace warmgate::router
