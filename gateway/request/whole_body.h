#pragma once

#include "gateway/refusal.h"
#include "gateway/request/client_request.h"

namespace warmgate::gateway {

// A body's first memory, and the factor by which that grows.
constexpr size_t kFirstGrant = 64 * kKiB;
constexpr size_t kGrowthFactor = 4;

size_t bodyLimit(const config::Limits& limits);
Refusal bodyTooLarge(const config::Limits& limits);

// Decodes a body that has all arrived, and gives back what it has not used of the `granted` bytes.
Result<void, Refusal> finishBody(ClientRequest& request, size_t granted);

} // namespace warmgate::gateway
