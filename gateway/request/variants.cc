#include "gateway/request/variants.h"

#include <cmath>

namespace warmgate::gateway {
namespace {

// All turns of a conversation share its first question. The system text may change between them.
uint64_t hashOfOpening(const router::Request& request, uint64_t hash) {
  const router::ScannedBody& scan = request.scan;
  const router::Piece* asker = nullptr;
  bool has_text = false;
  for (const router::Piece& piece : scan.pieces) {
    if (piece.message < scan.system_messages) {
      continue;
    }
    if (piece.kind == router::Piece::Kind::MessageStart) {
      asker = asker != nullptr ? asker : &piece;
    }
    if (piece.kind == router::Piece::Kind::ToolCalls ||
        (piece.kind == router::Piece::Kind::MessageStart && piece.digest != asker->digest)) {
      break;
    }
    if (piece.divisible()) {
      hash = router::openHash(piece.text(), hash);
      has_text = true;
    }
  }
  // An image has no text, and a keyed hash of it would differ between gateways.
  return has_text || asker != nullptr ? hash : router::openHash(request.body, hash);
}

} // namespace

// Weighted rendezvous hashing, so that new weights move as few conversations as they can.
const config::Route& sideOf(const config::Route& route, const ClientRequest& request,
                            std::string_view session) {
  if (!route.variant) {
    return route;
  }
  const uint64_t tenant = router::openHash(request.keyName());
  const uint64_t conversation =
      session.empty() ? hashOfOpening(request.parsed, tenant) : router::openHash(session, tenant);
  return *std::ranges::max_element(route.sides(), {}, [conversation](const config::Route& side) {
    const double draw =
        (static_cast<double>(router::openHash(side.id(), conversation) >> 11) + 0.5) / 0x1p53;
    return side.variant ? side.variant->weight / -std::log(draw) : 0;
  });
}

} // namespace warmgate::gateway
