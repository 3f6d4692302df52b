#pragma once

#include <memory>
#include <optional>
#include <string_view>

#include "gateway/call/direct_attempt.h"
#include "gateway/call/call_record.h"
#include "gateway/request/client_request.h"
#include "gateway/call/body_receiver.h"
#include "gateway/call/withheld_stream.h"
#include "gateway/http/client/fetch.h"
#include "gateway/http/server/stream.h"
#include "gateway/runtime/sync_wait.h"

namespace warmgate::gateway {

class Worker;

// One request on the applications' port: receive, scan, follow the router's decision, relay, and
// write one ending.
class Call final : public http::RequestHandler, private BodyReceiver::Owner, private Attempt::Owner {
public:
  Call(Worker& worker, http::ServerStream& client, MonoTime first_byte);
  // A call that nothing ended ends here, as `internal`.
  ~Call() override;

  void onHead(http::RequestHead head) override;
  std::span<char> bodyWindow() override;
  void onBody(std::string_view bytes) override;
  void onEnd() override;
  void onRejected(const http::ProtocolError& error) override;
  void onWritable() override;
  void onInterrupted(http::Interruption cause) override;

  // It has been granted memory, or the router has new decision for it.
  void wake();
  // Ends it for a shutdown. It stays enrolled until its client has been told.
  void stop();

private:
  // A call waits for the owners of the stored ids that it names in `Resolving`, for its first
  // record in `Recording`, which is only under `strict`, and for its last in `Confirming`.
  enum class Stage : uint8_t { New, Receiving, Resolving, Recording, Routed, Confirming, Ended };
  using Seen = WithheldStream::Seen;

  // The prefill leg of a split attempt. The decode leg is `attempt_`.
  struct Split : net::Disposable {
    router::Decision decision;
    std::string attempt_id;
    std::shared_ptr<Upstream> upstream;
    std::optional<http::Fetch> prefill;
    std::optional<router::Fault> fault; // Of the leg that ends the call.
  };

  // Receive.
  Result<void, Refusal> accept(http::RequestHead& head,
                               const Result<const Authenticator::Key*, Refusal>& key);
  void onBodyRefused(const Refusal& refusal) override;

  // Scan, place, wait and forward.
  Result<void, Refusal> scan();
  void route(const OwnerLookup* stored);
  void arriveOnceRecorded(router::Arrival arrival);
  void arrive(router::Arrival arrival);
  void follow(const router::Decision& decision);
  void beginAttempt(const router::Decision& decision, const Host& host, std::string_view id,
                    const router::Leg* leg = nullptr);
  void closeAttempt();
  // False if the call stays with its attempt.
  bool retry(journal::Code reason, std::string_view cause);
  router::Fault attemptFault() const;
  void onAttemptRefusesUsage() override;
  void onAttemptOutput() override;
  void onAttemptCommits() override;
  void onAttemptFails(journal::Code reason, std::string_view cause) override;

  // Stored responses.
  void findOwners();
  void onAttemptNamed(std::string_view id) override;
  void awaitOwners();
  void remember(const std::vector<StoredId>& ids, SyncWait::Done then);

  // Split.
  void beginSplit(const router::Decision& decision);
  void beginDecode(const router::Leg& leg);
  void onPrefillEnded(Result<http::Response, http::Failure> response);
  // False if the call has neither been retried nor ended, since the endpoint's refusal stands.
  bool onLegFailed(journal::Code reason, std::string_view cause, const router::Fault& fault,
                   bool might_pass = true);
  void relayRefusal(const http::Response& response);

  // End.
  void onAttemptLastEvent() override;
  void onAttemptRelayed(std::optional<journal::Code> reason) override;
  void onAttemptBroke(journal::Code reason, std::string_view cause) override;
  void onGraceOver();
  bool endIfAllIsSaid();
  void endInError(const Refusal& error);
  void tell(const Refusal& error, Seen seen);
  router::Outcome leaveRouter(std::optional<journal::Code> reason);
  void finish(std::optional<journal::Code> reason);
  void writeEnding(const router::Outcome& outcome);
  void onEndingSynced(SyncWait::Outcome outcome);
  void releaseIfConfirmed();
  void stopConfirming();

  Worker& worker_;
  Services& services_;
  WithheldStream client_;
  SyncWait journal_wait_;
  SyncWait owners_wait_;
  net::Event grace_; // For the endpoint to end its message, after its last event.
  bool has_last_event_ = false;
  bool stores_ = false; // The endpoint keeps the response under its id.
  const std::shared_ptr<const ConfigSnapshot> setup_;
  CallRecord record_;
  Stage stage_ = Stage::New;
  router::Api api_ = router::Api::OtherOpenAi;
  RateLimiter::Permit permit_;
  std::shared_ptr<ClientRequest> request_; // Let go once no further attempt can need it.
  std::optional<BodyReceiver> receiver_;     // Until the body is whole.
  std::unique_ptr<Attempt> attempt_;
  std::unique_ptr<Split> split_;
};

} // namespace warmgate::gateway
