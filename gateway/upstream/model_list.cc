#include "gateway/upstream/model_list.h"

#include "config/base/json_reader.h"
#include "router/protocol/scan/scan.h"

namespace warmgate::gateway {

constexpr size_t kMaxModels = 4096;

ModelList ModelList::parse(std::string_view json) {
  using enum config::EngineKind;
  ModelList list;
  router::ModelNames names;
  router::readJson(json, [&](const router::JsonField& field) {
    if (field.path == "data.id" && field.text.size() <= router::kMaxModelBytes &&
        names.size() < kMaxModels) {
      names.emplace(field.text);
    }
    for (const config::EngineKind kind : {Vllm, Sglang}) {
      list.engine = field.path == "data.owned_by" && field.text == name(kind) ? kind : list.engine;
    }
  });
  if (!names.empty()) {
    list.names = std::make_shared<const router::ModelNames>(std::move(names));
  }
  return list;
}

} // namespace warmgate::gateway
