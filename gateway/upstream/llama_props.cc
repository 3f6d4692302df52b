#include "gateway/upstream/llama_props.h"

#include <algorithm>

#include "config/base/json_reader.h"

namespace warmgate::gateway {

constexpr int64_t kMaxSlots = 4096;

LlamaProps LlamaProps::of(const http::Response& response) {
  LlamaProps props;
  readJson(response.body, [&props](const JsonField& field) {
    if (field.path == "total_slots") {
      props.slots = std::min(field.count().value_or(0), kMaxSlots);
    } else if (field.path == "default_generation_settings.n_ctx" && field.count() > 0) {
      props.context_tokens = field.count();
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
