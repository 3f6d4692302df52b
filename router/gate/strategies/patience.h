#pragma once

#include "router/cluster/leases.h"
#include "router/gate/endpoint_view.h"
#include "router/gate/warmer.h"

namespace warmgate::router {

// How long one call should wait for others, rather than compute its prompt itself.
class Patience {
public:
  // `warm` is the part of its prompt that is cached already.
  Patience(const Call& call, size_t warm, const EndpointView& view)
      : call_(call), warm_(warm), view_(view) {}

  // A warmer shows nothing until its whole prompt is computed, however little of that is shared.
  bool endsSoon(size_t length, MonoTime began) const;
  // What is left until a streamed lead is overdue. It may be hung, or reasoning in silence.
  Duration timeLeft(const Call& lead) const;
  Duration timeLeft(const Lease& lease) const;

  bool allows(const Call& lead) const {
    return endsSoon(lead.length(), lead.attempt.sent_at) && timeLeft(lead) > Duration::zero();
  }
  bool allows(const Warmer& warmer) const {
    return warmer.is_settling || endsSoon(warmer.length, warmer.started_at);
  }
  bool allows(const Lease& lease) const {
    return endsSoon(lease.began.prompt->length(), lease.heard_at) &&
           timeLeft(lease) > Duration::zero();
  }

private:
  Duration timeLeft(MonoTime began, size_t bytes) const;

  const Call& call_;
  const size_t warm_;
  const EndpointView& view_;
};

} // namespace warmgate::router
