#include "gateway/call/intake.h"

#include "gateway/request/whole_body.h"

namespace warmgate::gateway {

void Intake::start(size_t granted) {
  record_.enter(&journal::Phases::scan);
  WholeBody body(*request_, granted);
  if (const auto decoded = body.decodeWithin(ClientRequest::kLargeBytes); !decoded) {
    done_(fail(decoded.error()));
    return;
  }
  offload_.run(
      request_->isLarge() || !body.isDecoded(),
      [request = request_, body, &services = worker_.services()] {
        return WholeBody(body).finish().and_then(
            [&] { return request->scanBody(services.hasher, &services.scans); });
      },
      [this](const Result<void, Refusal>& scanned) {
        scanned ? onScanned() : done_(fail(scanned.error()));
      });
}

void Intake::cancel() {
  offload_.cancel();
  if (owners_) {
    owners_->cancel();
  }
}

void Intake::onScanned() {
  const router::ScannedBody& scan = request_->parsed.scan;
  record_.describe(scan, request_->head().path());
  stored_ids_.onScanned(scan);
  const std::shared_ptr<OwnerLookup> lookup = ownersToFind(*request_);
  !lookup || worker_.services().owners.findRecent(*lookup) ? route(lookup.get())
                                                           : findOwners(lookup);
}

void Intake::findOwners(const std::shared_ptr<OwnerLookup>& lookup) {
  record_.enter(&journal::Phases::wait);
  const auto then = [this, lookup](SyncWait::Outcome outcome) {
    record_.enter(&journal::Phases::scan);
    if (outcome == SyncWait::Outcome::Synced) {
      route(lookup.get());
    } else if (!request_->tenant().hasKey() || !namesStoredState(*request_)) {
      route(nullptr); // No other tenant needs protecting.
    } else {
      done_(fail(Refusal::of(journal::Code::OwnerUnavailable)));
    }
  };
  worker_.services().owners.findAnywhere(
      lookup, owners_.emplace(worker_.loop()).start(journal::kSyncTimeout, then));
}

void Intake::route(const OwnerLookup* stored) {
  Result<Destination, Refusal> to = destinationOf(*request_, stored, record_.session());
  if (to) {
    record_.describe(*to->route);
  }
  if (!to || to->estimates_count) {
    done_(std::move(to));
    return;
  }
  offload_.run(
      request_->isLarge(),
      [request = request_, to = std::move(*to), &hasher = worker_.services().hasher] {
        const ConfigSnapshot& snapshot = *request->snapshot();
        request->credentials = &snapshot.traitsOf(*to.route).credentials;
        request->parsed.readPrompt(scopeOf(*request, snapshot, *to.route), hasher);
        request->cache_salt = cacheSaltOf(*request, *to.route);
        return to;
      },
      std::cref(done_));
}

} // namespace warmgate::gateway
