#include "gateway/admin/history.h"

#include <cmath>

#include "gateway/net/clock.h"
#include "journal/format/text.h"

namespace warmgate::gateway {
namespace {

constexpr Duration kInterval = std::chrono::seconds(2);
constexpr size_t kSamples = std::chrono::minutes(10) / kInterval;

double inThousandths(double value) {
  return std::round(value * 1000) / 1000;
}

} // namespace

History::History(net::EventLoop& loop, Services& services)
    : services_(services), timer_(loop, [this](short) { takeSample(); }), last_{net::now()} {
  timer_.runAfter(kInterval);
}

History::Totals History::read() const {
  const router::Load load = services_.router.with(&Router::load);
  const router::Counters& counters = load.counters;
  return {net::now(), counters.terminals[static_cast<size_t>(journal::Terminal::Ok)],
          counters.duration.total(), counters.ttft, load.waited};
}

void History::takeSample() {
  timer_.runAfter(kInterval);
  const Totals now = read();
  const Totals before = std::exchange(last_, now);
  const auto micros = static_cast<double>(std::max(now.at - before.at, Duration(1)).count());
  const auto per_second = [micros](uint64_t count) {
    return inThousandths(static_cast<double>(count) * 1e6 / micros);
  };
  const uint64_t ok = now.ok - before.ok;
  Sample sample{net::wallMicros(now.at), per_second(ok), per_second(now.ended - before.ended - ok)};
  const router::Histogram ttft = now.ttft.since(before.ttft);
  if (const std::optional<Duration> p90 = ttft.quantile(0.9)) {
    sample.ttft_mean_us = ttft.sum.count() / static_cast<int64_t>(ttft.total());
    sample.ttft_p90_us = p90->count();
  }
  for (size_t i = 0; i < sample.waiting.size(); ++i) {
    sample.waiting[i] =
        inThousandths(static_cast<double>(now.waited[i] - before.waited[i]) / micros);
  }
  // Bodies that wait unread have not reached the router, so they are only counted as they stand.
  sample.waiting[static_cast<size_t>(journal::Code::MemoryPressure)] +=
      static_cast<double>(services_.buffers.use().waiting);
  if (samples_.size() == kSamples) {
    samples_.pop_front();
  }
  samples_.push_back(sample);
}

std::string History::json() const {
  JsonWriter json;
  json.list("samples", samples_, [&json](const Sample& sample) {
    json.integer("ts_us", sample.ts_us);
    json.number("ok_per_second", sample.ok_per_second);
    json.number("other_per_second", sample.other_per_second);
    json.integer("ttft_mean_us", sample.ttft_mean_us);
    json.integer("ttft_p90_us", sample.ttft_p90_us);
    json.object("waiting", [&] {
      for (size_t i = 0; i < sample.waiting.size(); ++i) {
        if (sample.waiting[i] > 0) {
          json.number(journal::codes()[i].name, sample.waiting[i]);
        }
      }
    });
  });
  return journal::printableLine(json);
}

} // namespace warmgate::gateway
