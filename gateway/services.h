#pragma once

#include <atomic>
#include <memory>
#include <string>

#include "config/config.h"
#include "gateway/admin/model_catalog.h"
#include "gateway/call/buffer_budget.h"
#include "gateway/shared_router.h"
#include "journal/writer.h"
#include "router/api/hash.h"

namespace warmgate::gateway {

// What every loop shares. Each part may be used from any thread.
struct Services {
  Services(std::shared_ptr<const config::Config> settings, journal::Writer& writer,
           net::EventLoop& timer_loop, SharedRouter::OnEffect on_effect);

  // Ids that no other run repeats.
  std::string ridOf(router::CallId call) const;
  std::string warmIdOf(router::WarmerId warmer) const;

  const std::shared_ptr<const config::Config> config;
  journal::Writer& journal;
  const router::Hasher hasher;
  BufferBudget buffers; // Before the router, which holds bodies.
  SharedRouter router;
  ModelCatalog models;
  std::atomic<router::CallId> last_call{0};
  std::atomic<bool> started{false}; // Every endpoint has been probed.
  std::atomic<bool> draining{false};
};

} // namespace warmgate::gateway
