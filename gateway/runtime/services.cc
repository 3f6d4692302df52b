#include "gateway/runtime/services.h"

#include <algorithm>
#include <random>

#include <fmt/format.h>

namespace warmgate::gateway {
namespace {

std::string randomSeed() {
  constexpr size_t kSeedBytes = 32;
  std::random_device source;
  std::string seed(kSeedBytes, '\0');
  std::ranges::generate(seed, [&source] { return static_cast<char>(source()); });
  return seed;
}

std::string idIn(std::string_view run, std::string_view separator, uint64_t serial) {
  const fmt::format_int digits(serial);
  std::string id;
  id.reserve(run.size() + separator.size() + digits.size());
  id.append(run).append(separator).append(digits.data(), digits.size());
  return id;
}

} // namespace

Services::Services(const std::shared_ptr<const ConfigSnapshot>& first, journal::Writer& writer,
                   Owners& store, net::EventLoop& timer_loop, SharedRouter::OnEffect on_effect,
                   std::string inherited_seed)
    : config(first), journal(writer), owners(store), accounts(*first->tenants.accounts()),
      seed(inherited_seed.empty() ? randomSeed() : std::move(inherited_seed)),
      hasher(first->config.cluster ? "warmgate hashes " + first->config.cluster->secret : seed),
      buffers(first->config.limits.max_buffered), router(timer_loop, std::move(on_effect)),
      savings([&writer](const journal::Saving& saving) { writer.append(saving); }) {}

std::string Services::ridOf(router::CallId call, std::string_view peer_run) const {
  return idIn(peer_run.empty() ? journal.run() : peer_run, "-", call);
}

std::string Services::warmIdOf(router::WarmerId warmer, std::string_view peer_run) const {
  return idIn(peer_run.empty() ? journal.run() : peer_run, "-w", warmer);
}

void Services::onWarmerEnded(router::WarmerId warmer, const journal::Usage& usage) {
  savings.onWarmerEnded(warmIdOf(warmer), usage);
  if (share_warmer_usage) {
    share_warmer_usage(warmer, usage);
  }
}

void Services::setDrained(const Host& host, bool drained) {
  host.status->setDrained(drained);
  router.with(&Router::setDraining, host.id, drained);
}

} // namespace warmgate::gateway
