#include "gateway/upstream/model_list.h"

#include "config/base/json_reader.h"
#include "router/protocol/scan/scan.h"

namespace warmgate::gateway {

constexpr size_t kMaxModels = 4096;

ModelList ModelList::parse(std::string_view json) {
  ModelList list;
  router::ModelNames names;
  readJson(json, [&](const JsonField& field) {
    if (field.path == "data.id" && field.text.size() <= router::kMaxModelBytes &&
        names.size() < kMaxModels) {
      names.emplace(field.text);
    }
    if ((field.path == "data.max_model_len" || field.path == "data.context_length" ||
         field.path == "data.context_window") &&
        field.count() > 0) {
      list.context_tokens = std::max(list.context_tokens, std::optional<size_t>(field.count()));
    }
    list.may_be_dynamo |= field.path == "data.owned_by" && field.text == "nvidia";
    for (const config::EngineProfile& engine : config::engineProfiles()) {
      const bool is_named = field.path == "data.owned_by" && field.text == engine.name;
      list.engine = engine.is_paged && is_named ? engine.kind : list.engine;
    }
  });
  if (!names.empty()) {
    list.names = std::make_shared<const router::ModelNames>(std::move(names));
  }
  return list;
}

} // namespace warmgate::gateway
