#include "gateway/upstream/llama_props.h"

#include <algorithm>

#include "config/base/json_reader.h"
#include "config/base/text.h"

namespace warmgate::gateway {

constexpr int64_t kMaxSlots = 4096;
constexpr int64_t kFirstBuildToPinMessages = 11'756;

LlamaProps LlamaProps::of(const http::Response& response) {
  LlamaProps props;
  readJson(response.body, [&props](const JsonField& field) {
    if (field.path == "total_slots") {
      props.slots = std::min(field.count().value_or(0), kMaxSlots);
    } else if (field.path == "default_generation_settings.n_ctx" && field.count() > 0) {
      props.context_tokens = field.count();
    } else if (field.path == "is_sleeping") {
      props.is_asleep = field.text == "true";
    } else if (field.path == "role") {
      props.is_router = field.text == "router";
    } else if (field.path == "build_info" && field.text.starts_with('b')) {
      const std::string_view build = field.text.substr(1, field.text.find('-') - 1);
      props.pins_every_api = config::parseNumber<int64_t>(build) >= kFirstBuildToPinMessages;
    } else if (field.path == "media_marker") {
      props.process_marker = field.text;
    }
  });
  return response.head.succeeded() ? props : LlamaProps();
}

bool saysLoading(const http::Response& response) {
  return response.head.status == 503 && response.body.find("Loading model") != std::string::npos;
}

} // namespace warmgate::gateway
