#pragma once

#include "gateway/call/call_record.h"
#include "gateway/call/commit_barrier.h"

namespace warmgate::gateway {

// Records the call's key as the owner of each id that its response gives out.
class StoredIds {
public:
  StoredIds(Owners& owners, CommitBarrier& barrier, const CallRecord& record)
      : owners_(owners), barrier_(barrier), record_(record) {}

  void onScanned(const router::ScannedBody& scan);
  // The client has not yet seen these ids.
  void onNamed(std::string_view id);
  void onToolMade(std::string_view id);
  // Sealed ids matter only on a route where another account could be sent them.
  void onReply(const router::Reply& reply, bool keeps_sealed);

private:
  Owner owner() const { return {std::string(record_.key()), std::string(record_.endpoint(true))}; }

  Owners& owners_;
  CommitBarrier& barrier_;
  const CallRecord& record_;
  bool is_stored_ = false; // The endpoint keeps the response under its id.
  bool streams_in_background_ = false;
};

} // namespace warmgate::gateway
