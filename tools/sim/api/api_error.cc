#include "tools/sim/api/api_error.h"

#include <map>

namespace warmgate::sim {
namespace {

std::string_view openAiType(int status) {
  if (status == 429) {
    return "rate_limit_error";
  }
  return status < 500 ? "invalid_request_error" : "server_error";
}

std::string_view anthropicType(int status) {
  static const std::map<int, std::string_view> types = {
      {401, "authentication_error"}, {402, "billing_error"},     {403, "permission_error"},
      {404, "not_found_error"},      {413, "request_too_large"}, {429, "rate_limit_error"},
      {504, "timeout_error"},        {529, "overloaded_error"}};
  if (const auto found = types.find(status); found != types.end()) {
    return found->second;
  }
  return status < 500 ? "invalid_request_error" : "api_error";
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
