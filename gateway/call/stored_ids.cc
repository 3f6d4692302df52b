#include "gateway/call/stored_ids.h"

#include <algorithm>

namespace warmgate::gateway {

void StoredIds::onScanned(const router::ScannedBody& scan) {
  is_stored_ = scan.layout.stores;
  streams_in_background_ = scan.is_background && scan.stream;
  // A server-side tool may leave a container or a file behind.
  if (is_stored_ || scan.has_server_tools) {
    barrier_.stream().withhold();
  }
}

// A client can use a background response's id before the stream ends, so its owner must be on the
// disk first.
void StoredIds::onNamed(std::string_view id) {
  if (streams_in_background_) {
    barrier_.pauseForOwner(storedIdOf(id), owner());
  } else {
    onToolMade(id);
  }
}

void StoredIds::onToolMade(std::string_view id) {
  owners_.remember(std::vector{storedIdOf(id)}, owner());
}

void StoredIds::onReply(const router::Reply& reply, bool keeps_sealed) {
  std::vector<StoredId> ids;
  if (is_stored_) {
    std::ranges::transform(reply.item_ids, std::back_inserter(ids), storedIdOf);
  }
  if (is_stored_ && !reply.id.empty()) {
    ids.push_back(storedIdOf(reply.id));
  }
  std::ranges::transform(reply.tool_made_ids, std::back_inserter(ids), storedIdOf);
  if (!ids.empty()) {
    barrier_.awaitOwners(ids, owner());
  }
  if (keeps_sealed && !reply.sealed_ids.empty()) {
    std::vector<StoredId> sealed;
    std::ranges::transform(reply.sealed_ids, std::back_inserter(sealed), storedIdOf);
    owners_.remember(sealed, owner());
  }
}

} // namespace warmgate::gateway
