#pragma once

#include <span>

#include "router/endpoint/endpoint.h"

namespace warmgate::router {

// Projects a route's latencies, had it another number of prefill engines. Times are in
// microseconds.
class SplitModel {
public:
  struct Projection {
    double ttft = 0;
    double tpot = 0;
    double strain = 0; // The worst of them, and of the decoders' room, as a share of its target.
  };

  // `members` are all of the route's, fit or not.
  SplitModel(const config::Route& route, std::span<Endpoint* const> members, MonoTime now);

  // With so many more prefill engines, and as many fewer decoders.
  Projection with(int more) const;

private:
  double tpotWith(double decoders) const;

  double prefillers_ = 0;
  double decoders_ = 0;
  double prefill_share_ = 0; // In engines.
  double backlog_ = 0;
  double one_prefill_ = 0;
  double decoding_ = 0;
  double room_taken_ = 0; // In decoders.
  double step_ = 0;
  double step_per_call_ = 0;
  double ttft_target_ = 0;
  double tpot_target_ = 0;
};

} // namespace warmgate::router
