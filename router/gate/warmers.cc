#include "router/gate/warmers.h"

#include <ranges>

namespace warmgate::router {

Warmer& Warmers::create(Warmer::Kind kind, CallId sender, WorkerId worker, WarmerId id) {
  id = id != 0 ? id : outbox_.newWarmerId();
  ensure(!has(id));
  Warmer& warmer =
      by_id_.try_emplace(id, id, std::move(kind), sender, worker, clock_.now).first->second;
  lease_request_count_ += warmer.isLeaseRequest() ? 1 : 0;
  return warmer;
}

void Warmers::list(Warmer& warmer, std::shared_ptr<const Request> request, size_t length) {
  warmer.request = std::move(request);
  warmer.length = length;
  warmer.position = setOf(warmer).insert(warmer.prefix(), warmer);
}

void Warmers::setTimeout(Warmer& warmer, Duration timeout) {
  warmer.timer.emplace(timers_,
                       Deadline{clock_.now + timeout, Deadline::Of::Warmer, warmer.id, endpoint_});
}

void Warmers::publishEnd(Warmer& warmer, journal::Ending ending) {
  if (std::exchange(warmer.is_published, false)) {
    outbox_.publishEnd(warmer.id, ending);
  }
}

void Warmers::erase(Warmer& warmer) {
  ensure(warmer.waiters.empty());
  if (Call* lead = warmer.lead()) {
    lead->attempt.leads = 0;
  }
  unlist(warmer);
  publishEnd(warmer, journal::Ending::Abandoned);
  lease_request_count_ -= warmer.isLeaseRequest() ? 1 : 0;
  const WarmerId id = warmer.id;
  by_id_.erase(id);
}

std::vector<WarmerId> Warmers::ids() const {
  const auto ids = std::views::keys(by_id_);
  return {ids.begin(), ids.end()};
}

} // namespace warmgate::router
