#include "gateway/runtime/connection_limiter.h"

#include <algorithm>

#include <fmt/core.h>
#include <sys/resource.h>

namespace warmgate::gateway {
namespace {

constexpr size_t kMaxBeingRefused = 1024;
constexpr size_t kMaxAdminConnections = 256;
constexpr Duration kTimeoutForRefused = std::chrono::seconds(2);

size_t descriptorLimit() {
  rlimit files{};
  return getrlimit(RLIMIT_NOFILE, &files) == 0 ? files.rlim_cur : SIZE_MAX;
}

std::shared_ptr<const void> takePermit(std::atomic<size_t>& count) {
  ++count;
  return {&count, [](std::atomic<size_t>* taken) { --*taken; }};
}

} // namespace

// Each call needs a second descriptor for its endpoint, and the journal and health checks need
// some.
ConnectionLimiter::Capacity ConnectionLimiter::forApplications(const config::Limits& limits) {
  const size_t sixteenth = std::max<size_t>(descriptorLimit() / 16, 1);
  const size_t possible = 6 * sixteenth;
  return {std::min(limits.max_connections, possible), std::min(kMaxBeingRefused, sixteenth),
          possible < limits.max_connections ? "the limit on open files" : "limits.max_connections"};
}

ConnectionLimiter::Capacity ConnectionLimiter::forAdmin() {
  const size_t served = std::clamp<size_t>(descriptorLimit() / 16, 4, kMaxAdminConnections);
  return {served, served / 4, "the admin port"};
}

std::optional<http::Admission> ConnectionLimiter::admit(const Capacity& capacity,
                                                        const config::Limits& limits) {
  http::Admission admission{.limits = {.max_head = limits.max_head,
                                       .max_streams = limits.max_streams,
                                       .sender = limits.sender_timeout,
                                       .reader = limits.reader_timeout}};
  if (served_ < capacity.served) {
    admission.permit = takePermit(served_);
    return admission;
  }
  ++turned_away_;
  if (being_refused_ >= capacity.refused) {
    return std::nullopt;
  }
  http::ServerLimits& terms = admission.limits;
  terms.sender = terms.reader = terms.idle = terms.linger = kTimeoutForRefused;
  admission.permit = takePermit(being_refused_);
  admission.refusal = {
      503, fmt::format("too many connections: {} allows {}", capacity.bound_by, capacity.served)};
  return admission;
}

} // namespace warmgate::gateway
