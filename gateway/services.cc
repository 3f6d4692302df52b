#include "gateway/services.h"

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

Services::Services(std::shared_ptr<const config::Config> settings, journal::Writer& writer,
                   net::EventLoop& timer_loop, SharedRouter::OnEffect on_effect)
    : config(std::move(settings)), journal(writer), hasher(randomSeed()),
      buffers(config->limits.max_buffered), router(*config, timer_loop, std::move(on_effect)) {}

std::string Services::ridOf(router::CallId call) const {
  return idIn(journal.run(), "-", call);
}

std::string Services::warmIdOf(router::WarmerId warmer) const {
  return idIn(journal.run(), "-w", warmer);
}

} // namespace warmgate::gateway
