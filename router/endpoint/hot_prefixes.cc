#include "router/endpoint/hot_prefixes.h"

namespace warmgate::router {
namespace {

constexpr size_t kMostPrefixes = 16;
constexpr size_t kMostBlocks = 16'384; // It bounds the memory of one entry.
constexpr double kLeastHeat = 0.5;

} // namespace

size_t HotPrefixes::count(const Call& call) {
  const Request& request = *call.request;
  if (call.length() < kBlockBytes || request.hint.off || request.scan.skips_cache) {
    return 0;
  }
  const Endpoint& first = endpoints_[call.pool->members().front()];
  const PrefixIndex::Path path = index_.pathOf(*call.fingerprint);
  const Sighting seen{*call.fingerprint,
                      path.continues() ? 0 : std::min(path.known(), request.shareable),
                      first.minShared(call), clock_.now};
  Sighting bounded = seen;
  bounded.shared = seen.prompt.blocks().size() <= kMostBlocks ? seen.shared : 0;
  if (Details* details = hot_.count(bounded, sketch_, kMostPrefixes)) {
    *details = {call.fingerprint,
                first.rates.tokensIn(seen.prompt.lastBlockWithin(seen.shared).end, &call.prompt()),
                call.route().model, upstreamModel(call.route(), request)};
  }
  if (!request.isWorthKeeping()) {
    return 0;
  }
  // A client's credential is not ours to keep, so the copy must be of use without it.
  if (request.caller == Hash() || std::ranges::any_of(call.pool->members(), [this](EndpointId id) {
        return endpoints_[id].status.report().takes_own_requests;
      })) {
    return stored_.count(call.route(), seen);
  }
  if (seen.shared >= seen.min_shared && stored_.keepsHot(call.route()) &&
      !std::exchange(has_advised_of_credentials_, true)) {
    outbox_.add(effect::Advise{
        first.id, "it needs a credential, and a client's is not kept, so a restart here will "
                  "find nothing to rewarm; set its api_key_env"});
  }
  return 0;
}

std::vector<PrefixLoad> HotPrefixes::stats() const {
  const std::vector<Endpoint*> endpoints = endpoints_.all();
  std::vector<PrefixLoad> loads;
  for (const auto& hot : hot_.entries) {
    PrefixLoad load{hot.heat.id, hot.route, hot.tokens, hot.heat.at(clock_.now)};
    if (load.heat < kLeastHeat) {
      continue;
    }
    const PrefixIndex::Path path = index_.pathOf(*hot.prompt);
    const size_t length = hot.prompt->blocks()[hot.blocks - 1].end;
    for (const Endpoint* endpoint : endpoints) {
      if (endpoint->tracker.isWarm(*hot.prompt, length, path, hot.upstream_model)) {
        load.warm_at.push_back(endpoint->id);
      }
    }
    loads.push_back(std::move(load));
  }
  std::ranges::sort(loads, std::greater(), &PrefixLoad::heat);
  return loads;
}

} // namespace warmgate::router
