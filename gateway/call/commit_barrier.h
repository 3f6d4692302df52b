#pragma once

#include "gateway/call/withheld_stream.h"
#include "gateway/runtime/sync_wait.h"
#include "gateway/runtime/worker.h"

namespace warmgate::gateway {

// Keeps the end of a response from its client until the disk has the call's ending, and the owners
// of the stored ids that the response gives out.
class CommitBarrier {
public:
  // `on_done` gets `Synced` once the end may be sent. Any other outcome says why a strict journal
  // lacks the ending.
  CommitBarrier(Worker& worker, http::ServerStream& client, SyncWait::Done on_done);

  // The call writes its response here.
  WithheldStream& stream() { return stream_; }
  // Keeps back what the stream is sent next, until the owner of this id is on the disk.
  void pauseForOwner(const StoredId& id, const Owner& owner);
  void awaitOwners(const std::vector<StoredId>& ids, const Owner& owner);
  // Returns the callback to append `call_ended` with, or an empty one if the response need not
  // wait.
  journal::OnSynced awaitEnding();
  bool isWaiting() const { return ending_.isWaiting() || (owners_ && owners_->isWaiting()); }
  void cancel();

private:
  void storeOwners(const std::vector<StoredId>& ids, const Owner& owner,
                   std::function<void()> then);
  void passIfClear();

  Worker& worker_;
  WithheldStream stream_;
  const SyncWait::Done on_done_;
  SyncWait ending_;
  std::optional<SyncWait> owners_; // Few calls need it.
};

} // namespace warmgate::gateway
