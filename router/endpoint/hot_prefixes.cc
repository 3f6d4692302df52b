#include "router/endpoint/hot_prefixes.h"

namespace warmgate::router {
namespace {

constexpr size_t kMostPrefixes = 16;
constexpr size_t kMostMarks = 16'384; // Which bounds the memory that one holds on to.
constexpr double kLeastHeat = 0.5;

} // namespace

void HotPrefixes::count(const Call& call, size_t shared, const Rates& rates, MonoTime now) {
  const bool fits = call.fingerprint->blocks().size() <= kMostMarks;
  const auto newcomer = contenders_.count(call, fits ? shared : 0, hot_, kMostPrefixes, now);
  if (newcomer) {
    const size_t length = call.fingerprint->blocks()[newcomer->marks - 1].end;
    (hot_.size() < kMostPrefixes ? hot_.emplace_back() : *coldestOf(hot_, now)) = {
        *newcomer, call.fingerprint, rates.tokensIn(length, &call.prompt()), call.route->model,
        upstreamModel(*call.route, *call.request)};
  }
}

std::vector<PrefixLoad> HotPrefixes::load(const Fleet& fleet, const Context& context) const {
  const std::vector<Endpoint*> endpoints = fleet.all();
  std::vector<PrefixLoad> loads;
  for (const Hot& hot : hot_) {
    PrefixLoad load{hot.heat.id, hot.route, hot.tokens, hot.heat.at(context.now)};
    if (load.heat < kLeastHeat) {
      continue;
    }
    const PrefixIndex::Path path = context.index.pathOf(*hot.prompt);
    const size_t length = hot.prompt->blocks()[hot.marks - 1].end;
    for (const Endpoint* endpoint : endpoints) {
      if (endpoint->isWarm(*hot.prompt, length, path, hot.upstream_model)) {
        load.warm_at.push_back(endpoint->id());
      }
    }
    loads.push_back(std::move(load));
  }
  std::ranges::sort(loads, std::greater(), &PrefixLoad::heat);
  return loads;
}

} // namespace warmgate::router
