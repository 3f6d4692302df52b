#include "gateway/upstream/model_list.h"

#include <algorithm>
#include <ranges>

#include "config/base/json.h"
#include "config/base/text.h"
#include "router/protocol/scanned_body.h"

namespace warmgate::gateway {
namespace {

constexpr size_t kMaxModels = 4096;
constexpr size_t kMaxCardBytes = 4 * kKiB;

// These are the operator's business: a path on the engine's machine, or its command line.
std::string cardOf(const Json& model) {
  std::string card = model.without("root").without("path").without("status").compact();
  return card.size() <= kMaxCardBytes ? card : "{}";
}

} // namespace

std::string ModelList::addPage(std::string_view json) {
  const Json page = Json::parse(json).value_or(Json());
  const size_t known = cards.size();
  for (const Json& model : page["data"].items) {
    const std::string& name = model["id"].text;
    if (name.empty() || name.size() > router::kMaxModelBytes || cards.size() == kMaxModels) {
      continue;
    }
    ModelCard card{cardOf(model)};
    for (const std::string_view key : {"max_model_len", "context_length", "context_window"}) {
      card.context_tokens = std::max<size_t>(card.context_tokens, model[key].count().value_or(0));
    }
    if (card.context_tokens > context_tokens.value_or(0)) {
      context_tokens = card.context_tokens;
    }
    cards.emplace(name, std::move(card));
    const std::string& owner = model["owned_by"].text;
    may_be_dynamo |= owner == "nvidia";
    for (const config::EngineProfile& profile : config::engineProfiles()) {
      // As in "vllm-frontend-rs".
      const bool is_named = owner.substr(0, owner.find('-')) == profile.name;
      engine = profile.is_paged && is_named ? profile.kind : engine;
    }
  }
  const std::string& last = page["last_id"].text;
  const bool goes_on = page["has_more"].isTrue() && cards.size() > known;
  return goes_on && config::isAlphanumericOr(last, "-_.:@/") ? last : "";
}

std::shared_ptr<const router::ModelNames> ModelList::names() const {
  const auto keys = cards | std::views::keys;
  return cards.empty() ? nullptr
                       : std::make_shared<const router::ModelNames>(keys.begin(), keys.end());
}

} // namespace warmgate::gateway
