#include "router/placement.h"

#include <tuple>

namespace warmgate::router {
namespace {

using journal::EndpointState;

// The index counts whole blocks, so a prefix just long enough to gate may look a block short.
bool longEnough(size_t length, const Call& call, const Endpoint& endpoint) {
  return length >= kBlockBytes && length + kBlockBytes > endpoint.minShared(call);
}

} // namespace

Result<Endpoint*, journal::Code> place(const Call& call, std::deque<Endpoint>& endpoints,
                                       PrefixIndex& index, bool can_queue) {
  const std::vector<size_t>& candidates = call.route->endpoints;
  const bool has_choice = candidates.size() > 1;
  Endpoint* best = nullptr;
  std::tuple<bool, bool, size_t, ptrdiff_t> best_rank;
  bool any_loading = false;
  for (size_t i = 0; i < candidates.size(); ++i) {
    // The first of equals wins, so the start rotates.
    Endpoint& endpoint = endpoints[candidates[(call.id + i) % candidates.size()]];
    any_loading = any_loading || endpoint.state() == EndpointState::Loading;
    if (endpoint.probed() && endpoint.state() != EndpointState::Up) {
      continue;
    }
    const size_t placed =
        has_choice && call.fingerprint ? index.placedLength(*call.fingerprint, endpoint.id()) : 0;
    const std::tuple rank(endpoint.probed(), can_queue || endpoint.canSendNow(call),
                          longEnough(placed, call, endpoint) ? placed : 0,
                          -static_cast<ptrdiff_t>(endpoint.calls()));
    if (best == nullptr || rank > best_rank) {
      best = &endpoint;
      best_rank = rank;
    }
  }
  if (best == nullptr) {
    return fail(any_loading ? journal::Code::EngineLoading : journal::Code::EngineUnavailable);
  }
  // Recorded now and not when it answers, or a burst would scatter.
  if (has_choice && longEnough(call.length(), call, *best)) {
    index.recordPlaced(*call.fingerprint, best->id());
  }
  return best;
}

} // namespace warmgate::router
