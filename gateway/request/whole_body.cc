#include "gateway/request/whole_body.h"

#include <algorithm>

#include <fmt/core.h>

#include "gateway/request/content_decoder.h"

namespace warmgate::gateway {
namespace {

// Both forms count against the budget until it is done. Returns what is granted by then.
Result<size_t, Refusal> decodeBody(ClientRequest& request, size_t granted) {
  using journal::Code;
  const config::Limits& limits = request.snapshot()->config.limits;
  const std::string encoded = request.takeBody();
  const auto decoder = ContentDecoder::of(request.encoding(), encoded);
  for (size_t room = kFirstGrant + kGrowthFactor * encoded.size();; room *= 2) {
    room = std::min(room, bodyLimit(limits) + 1);
    granted = std::max(granted, std::min(room + encoded.size(), limits.max_buffered));
    if (!request.lease().tryGrowTo(granted) || !request.allocate(room)) {
      return fail(Refusal{Code::MemoryPressure, "other bodies fill limits.max_buffered"});
    }
    const Result<size_t> filled = decoder->read(request.freeSpace());
    if (!filled) {
      return fail(Refusal{Code::InvalidRequest, fmt::format("the body is not valid {}: {}",
                                                            request.encoding(), filled.error())});
    }
    request.append({request.freeSpace().data(), *filled});
    if (request.bodySize() < room) {
      return granted;
    }
    if (room > bodyLimit(limits)) {
      return fail(bodyTooLarge(limits));
    }
  }
}

} // namespace

size_t bodyLimit(const config::Limits& limits) {
  return std::min(limits.max_body, limits.max_buffered);
}

Refusal bodyTooLarge(const config::Limits& limits) {
  const bool by_max_body = limits.max_body <= limits.max_buffered;
  return {journal::Code::RequestTooLarge,
          fmt::format("the body is larger than limits.{}, which is {}",
                      by_max_body ? "max_body" : "max_buffered", describeSize(bodyLimit(limits)))};
}

Result<void, Refusal> finishBody(ClientRequest& request, size_t granted) {
  const auto decoded = request.encoding().empty() ? granted : decodeBody(request, granted);
  return decoded.map([&request](size_t held) {
    if (const size_t size = request.bodySize(); size < held && request.allocate(size)) {
      request.lease().shrinkTo(size);
    }
  });
}

} // namespace warmgate::gateway
