#include "gateway/request/whole_body.h"

#include <algorithm>

#include <fmt/core.h>

namespace warmgate::gateway {

size_t bodyLimit(const config::Limits& limits) {
  return std::min(limits.max_body, limits.max_buffered);
}

Refusal bodyTooLarge(const config::Limits& limits) {
  const bool by_max_body = limits.max_body <= limits.max_buffered;
  return {journal::Code::RequestTooLarge,
          fmt::format("the body is larger than limits.{}, which is {}",
                      by_max_body ? "max_body" : "max_buffered", describeSize(bodyLimit(limits)))};
}

// Both forms count against the budget until it is done.
Result<void, Refusal> WholeBody::decodeWithin(size_t most) {
  using journal::Code;
  const config::Limits& limits = request_.snapshot()->config.limits;
  for (; !is_decoded_ && room_ <= most; room_ *= 2) {
    if (!decoding_) {
      decoding_ = std::make_shared<Decoding>(Decoding{request_.takeBody()});
      decoding_->decoder = ContentDecoder::of(request_.encoding(), decoding_->encoded);
    }
    room_ = std::min(room_, bodyLimit(limits) + 1);
    granted_ = std::max(granted_, std::min(room_ + decoding_->encoded.size(), limits.max_buffered));
    if (!request_.lease().tryGrowTo(granted_) || !request_.allocate(room_)) {
      return fail(Refusal{Code::MemoryPressure, "other bodies fill limits.max_buffered"});
    }
    const Result<size_t> filled = decoding_->decoder->read(request_.freeSpace());
    if (!filled) {
      return fail(Refusal{Code::InvalidRequest, fmt::format("the body is not valid {}: {}",
                                                            request_.encoding(), filled.error())});
    }
    request_.append({request_.freeSpace().data(), *filled});
    is_decoded_ = request_.bodySize() < room_;
    if (!is_decoded_ && room_ > bodyLimit(limits)) {
      return fail(bodyTooLarge(limits));
    }
  }
  return {};
}

Result<void, Refusal> WholeBody::finish() {
  return decodeWithin(SIZE_MAX).map([this] {
    if (const size_t size = request_.bodySize(); size < granted_ && request_.allocate(size)) {
      request_.lease().shrinkTo(size);
    }
  });
}

} // namespace warmgate::gateway
