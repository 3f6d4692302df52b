#pragma once

#include <cstdint>
#include <memory>
#include <optional>

#include "config/config.h"
#include "gateway/http/client/origin.h"
#include "gateway/tracing/otlp.h"

namespace warmgate::gateway {

// The server that receives spans, and how to reach it.
struct Collector {
  config::Tracing settings;
  http::Origin origin;
};

// Sends spans to a collector in batches, from a thread of its own. Its queue is bounded, and spans
// that find it full are dropped, so no call ever waits for the collector.
class SpanExporter {
public:
  struct Counts {
    uint64_t exported = 0;
    uint64_t dropped = 0;
  };

  SpanExporter();
  // Gives what is queued a moment to leave.
  ~SpanExporter();

  // From the control loop. Without a collector, spans are dropped.
  void configure(const std::optional<Collector>& collector);
  // From any thread.
  void add(const otlp::Spans& spans);
  Counts counts() const;

private:
  class Impl;

  std::unique_ptr<Impl> impl_;
};

} // namespace warmgate::gateway
