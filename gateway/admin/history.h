#pragma once

#include <deque>
#include <string>

#include "gateway/runtime/services.h"

namespace warmgate::gateway {

// The last minutes of the load, so that the console's charts are full when it opens. It lives on
// the control loop.
class History {
public:
  History(net::EventLoop& loop, Services& services);

  // For /v1/history.
  std::string json() const;

private:
  struct Totals {
    MonoTime at;
    uint64_t ok = 0;
    uint64_t ended = 0;
    router::Histogram ttft;
    router::WaitedMicros waited{};
  };

  // Covers the time since the previous sample.
  struct Sample {
    int64_t ts_us = 0;
    double ok_per_second = 0;
    double other_per_second = 0;
    std::optional<int64_t> ttft_mean_us;
    std::optional<int64_t> ttft_p90_us;
    std::array<double, journal::kWaitCodeCount> waiting{}; // On average.
  };

  Totals read() const;
  void takeSample();

  Services& services_;
  net::Event timer_;
  Totals last_;
  std::deque<Sample> samples_;
};

} // namespace warmgate::gateway
