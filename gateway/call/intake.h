#pragma once

#include <functional>
#include <memory>
#include <optional>

#include "gateway/call/call_record.h"
#include "gateway/call/stored_ids.h"
#include "gateway/net/offload.h"
#include "gateway/request/routing.h"
#include "gateway/runtime/sync_wait.h"

namespace warmgate::gateway {

// Makes a whole body ready for the router: decodes and scans it, finds the owners of the stored ids
// that it names, chooses its route, and hashes its prompt.
class Intake {
public:
  using Done = std::function<void(Result<Destination, Refusal>)>;

  // `request` is the call's own pointer, so that the body is freed when the call lets go of it.
  Intake(Worker& worker, CallRecord& record, StoredIds& stored_ids,
         const std::shared_ptr<ClientRequest>& request, Done done)
      : worker_(worker), record_(record), stored_ids_(stored_ids), request_(request),
        done_(std::move(done)) {}

  // `granted` is the body's memory so far.
  void start(size_t granted);
  void cancel();

private:
  void onScanned();
  void findOwners(const std::shared_ptr<OwnerLookup>& lookup);
  void route(const OwnerLookup* stored);

  Worker& worker_;
  CallRecord& record_;
  StoredIds& stored_ids_;
  const std::shared_ptr<ClientRequest>& request_;
  const Done done_;
  net::Offload offload_{worker_.loop(), worker_.helper()};
  std::optional<SyncWait> owners_;
};

} // namespace warmgate::gateway
