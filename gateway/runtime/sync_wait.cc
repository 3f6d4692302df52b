#include "gateway/runtime/sync_wait.h"

namespace warmgate::gateway {

SyncWait::SyncWait(net::EventLoop& loop)
    : loop_(loop), deadline_(loop, [this](short) { finish(Outcome::TimedOut); }) {}

journal::OnSynced SyncWait::start(Duration timeout, Done done) {
  done_ = std::make_shared<Done>(std::move(done));
  deadline_.runAfter(timeout);
  return [this, &loop = loop_, wanted = std::weak_ptr(done_)](bool synced) {
    loop.post([this, wanted, synced] {
      if (!wanted.expired()) {
        finish(synced ? Outcome::Synced : Outcome::Dropped);
      }
    });
  };
}

void SyncWait::cancel() {
  deadline_.cancel();
  done_.reset();
}

void SyncWait::finish(Outcome outcome) {
  const Done done = std::move(*done_);
  cancel();
  done(outcome);
}

} // namespace warmgate::gateway
