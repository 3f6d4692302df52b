#pragma once

#include "gateway/refusal.h"
#include "gateway/request/client_request.h"
#include "gateway/request/content_decoder.h"

namespace warmgate::gateway {

// A body's first memory, and the factor by which that grows.
constexpr size_t kFirstGrant = 64 * kKiB;
constexpr size_t kGrowthFactor = 4;

size_t bodyLimit(const config::Limits& limits);
Refusal bodyTooLarge(const config::Limits& limits);

// The last steps of receiving a body that has all arrived.
class WholeBody {
public:
  // `granted` is the memory that it has so far.
  WholeBody(ClientRequest& request, size_t granted) : request_(request), granted_(granted) {}

  // Decodes it for as long as it needs at most `most` bytes of room.
  Result<void, Refusal> decodeWithin(size_t most);
  bool isDecoded() const { return is_decoded_; }
  // Decodes the rest, and gives back the memory that it has not used.
  Result<void, Refusal> finish();

private:
  struct Decoding {
    std::string encoded;
    std::unique_ptr<ContentDecoder> decoder;
  };

  ClientRequest& request_;
  size_t granted_;
  size_t room_ = kFirstGrant + kGrowthFactor * request_.bodySize(); // For the next step.
  bool is_decoded_ = request_.encoding().empty();
  std::shared_ptr<Decoding> decoding_;
};

} // namespace warmgate::gateway
