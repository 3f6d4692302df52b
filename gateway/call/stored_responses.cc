// A call's part in stored responses: it may use only its own key's, and its client gets an id only
// once the owner of that is on the disk.

#include "gateway/call/call.h"
#include "gateway/request/routing.h"
#include "gateway/runtime/worker.h"

namespace warmgate::gateway {

void Call::findOwners() {
  std::vector<StoredId> ids;
  if (!request_->stored_id.empty()) {
    ids.push_back(storedIdOf(request_->stored_id));
  }
  for (const router::Reference& reference : request_->scan.references) {
    ids.push_back(storedIdOf(reference.id));
  }
  const auto lookup = std::make_shared<OwnerLookup>(std::move(ids));
  if (services_.owners.findRecent(*lookup)) {
    route(lookup.get());
    return;
  }
  stage_ = Stage::Resolving;
  record_.enter(&journal::Phases::wait);
  const auto then = [this, lookup](SyncWait::Outcome outcome) {
    record_.enter(&journal::Phases::scan);
    if (outcome == SyncWait::Outcome::Synced) {
      route(lookup.get());
    } else if (request_->key == nullptr) {
      route(nullptr); // There is nobody to keep it from.
    } else {
      endInError(Refusal::of(journal::Code::OwnerUnavailable));
    }
  };
  services_.owners.findAnywhere(lookup, owners_wait_.start(journal::kSyncPatience, then));
}

// Only a response in the background is of any use before it has ended.
void Call::onAttemptNamed(std::string_view id) {
  if (request_ && request_->scan.is_background && request_->scan.stream) {
    client_.pause();
    remember({storedIdOf(id)}, [this](auto) { client_.resume(); });
  } else {
    remember({storedIdOf(id)}, {});
  }
}

void Call::awaitOwners() {
  const router::Reply* reply = attempt_ ? &attempt_->reply() : nullptr;
  if (reply == nullptr || attempt_->fault().status >= 300) {
    return;
  }
  std::vector<StoredId> ids;
  if (stores_) {
    std::ranges::transform(reply->item_ids, std::back_inserter(ids), storedIdOf);
  }
  if (stores_ && !reply->id.empty()) {
    ids.push_back(storedIdOf(reply->id));
  }
  std::ranges::transform(reply->container_ids, std::back_inserter(ids), storedIdOf);
  if (!ids.empty()) {
    remember(ids, [this](auto) { releaseIfConfirmed(); });
  }
}

void Call::remember(const std::vector<StoredId>& ids, SyncWait::Done then) {
  Owners& owners = services_.owners;
  const gateway::Owner owner{std::string(record_.key()), std::string(record_.endpoint(true))};
  if (!then) {
    owners.remember(ids, owner);
    return;
  }
  owners.remember(ids, owner,
                  owners_wait_.start(journal::kDurablePatience,
                                     [&owners, then = std::move(then)](auto outcome) {
                                       if (outcome != SyncWait::Outcome::Synced) {
                                         owners.countUnsynced();
                                       }
                                       then(outcome);
                                     }));
}

} // namespace warmgate::gateway
