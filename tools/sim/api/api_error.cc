#include "tools/sim/api/api_error.h"

#include "config/base/json_writer.h"

namespace warmgate::sim {
namespace {

std::string_view openAiType(int status) {
  if (status == 429) {
    return "rate_limit_error";
  }
  return status < 500 ? "invalid_request_error" : "server_error";
}

std::string_view anthropicType(int status) {
  switch (status) {
  case 401:
    return "authentication_error";
  case 402:
    return "billing_error";
  case 403:
    return "permission_error";
  case 404:
    return "not_found_error";
  case 413:
    return "request_too_large";
  case 429:
    return "rate_limit_error";
  case 504:
    return "timeout_error";
  case 529:
    return "overloaded_error";
  default:
    return status < 500 ? "invalid_request_error" : "api_error";
  }
}

} // namespace

std::string errorBody(ErrorShape shape, const ApiError& error, std::string_view request_id) {
  JsonWriter writer;
  if (shape == ErrorShape::Anthropic) {
    writer.text("type", "error");
    writer.object("error", [&] {
      writer.text("type", anthropicType(error.status));
      writer.text("message", error.message);
    });
    writer.text("request_id", request_id);
    return writer.finish();
  }
  writer.object("error", [&] {
    writer.text("message", error.message);
    writer.text("type", openAiType(error.status));
    writer.null("param");
    if (shape == ErrorShape::Vllm) {
      writer.integer("code", error.status);
    } else {
      textOrNull(writer, "code", error.code);
    }
  });
  return writer.finish();
}

} // namespace warmgate::sim
