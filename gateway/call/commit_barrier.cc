#include "gateway/call/commit_barrier.h"

namespace warmgate::gateway {

CommitBarrier::CommitBarrier(Worker& worker, http::ServerStream& client, SyncWait::Done on_done)
    : worker_(worker), stream_(client), on_done_(std::move(on_done)), ending_(worker.loop()) {
  if (worker.services().journal.confirmsEndings()) {
    stream_.withhold();
  }
}

void CommitBarrier::pauseForOwner(const StoredId& id, const Owner& owner) {
  stream_.pause();
  storeOwners({id}, owner, [this] { stream_.resume(); });
}

void CommitBarrier::awaitOwners(const std::vector<StoredId>& ids, const Owner& owner) {
  storeOwners(ids, owner, [this] { passIfClear(); });
}

void CommitBarrier::storeOwners(const std::vector<StoredId>& ids, const Owner& owner,
                                std::function<void()> then) {
  Owners& owners = worker_.services().owners;
  SyncWait& wait = owners_ ? *owners_ : owners_.emplace(worker_.loop());
  owners.remember(
      ids, owner,
      wait.start(journal::kDurableTimeout, [&owners, then = std::move(then)](auto outcome) {
        if (outcome != SyncWait::Outcome::Synced) {
          owners.countUnsynced();
        }
        then();
      }));
}

journal::OnSynced CommitBarrier::awaitEnding() {
  journal::Writer& writer = worker_.services().journal;
  if (!writer.confirmsEndings() || !writer.mayAwaitEnding()) {
    return {};
  }
  return ending_.start(writer.isStrict() ? journal::kSyncTimeout : journal::kDurableTimeout,
                       [this, &writer](SyncWait::Outcome outcome) {
                         if (outcome != SyncWait::Outcome::Synced && writer.isStrict()) {
                           on_done_(outcome);
                           return;
                         }
                         if (outcome != SyncWait::Outcome::Synced) {
                           writer.onEndingLate();
                         }
                         passIfClear();
                       });
}

void CommitBarrier::passIfClear() {
  if (!isWaiting()) {
    on_done_(SyncWait::Outcome::Synced);
  }
}

void CommitBarrier::cancel() {
  ending_.cancel();
  if (owners_) {
    owners_->cancel();
  }
}

} // namespace warmgate::gateway
