#pragma once

#include "gateway/call/attempt.h"
#include "gateway/call/body_receiver.h"
#include "gateway/call/commit_barrier.h"
#include "gateway/call/intake.h"
#include "gateway/call/keep_alive.h"
#include "gateway/call/stored_ids.h"
#include "gateway/call/translating_stream.h"
#include "gateway/call/translations.h"

namespace warmgate::gateway {

// The phases of one request on the applications' port: receive, scan, follow the router's
// decisions, and write one ending.
class Call final : public http::RequestHandler, private WorkerCall, private Attempt::Owner {
public:
  static std::unique_ptr<http::RequestHandler> make(Worker& worker, http::ServerStream& client,
                                                    MonoTime first_byte) {
    return std::make_unique<Call>(worker, client, first_byte);
  }

  Call(Worker& worker, http::ServerStream& client, MonoTime first_byte);
  // A call that has not ended by now is recorded as `internal`.
  ~Call() override;

  void onHead(http::RequestHead head) override;
  std::span<char> bodyWindow() override;
  void onBody(std::string_view bytes) override;
  void onEnd() override;
  void onRejected(const http::ProtocolError& error) override;
  void onWritable() override;
  void onInterrupted(http::Interruption cause) override;

private:
  // Of an attempt that has failed, while its retry is translated.
  struct Suspension {
    router::UpstreamError error;
    CallRecord::Phase phase; // To go back to, as the translation's time is not the endpoint's.
  };

  // `Reading` is the intake's. `Recording` waits for the first record to be synced (only under
  // `strict`), and `Confirming` for the last.
  enum class Stage : uint8_t { New, Receiving, Reading, Recording, Routed, Confirming, Ended };
  using Seen = WithheldStream::Seen;

  // A call only ever moves on to a later stage.
  void enter(Stage next);
  void wake() override;
  void stop() override;

  // Place, wait and forward.
  void route(Result<Destination, Refusal> to);
  void arrive(router::Arrival arrival);
  void follow(const router::Decision& decision);
  void followOrGiveUp(const router::Decision& decision);
  void send(const router::Decision& decision);
  void keepIfHot(const router::Decision& decision, const std::optional<router::Form>& form);
  void closeAttempt();
  std::optional<Duration> breakSilence();
  bool canAddEvent() const;
  const ResponseRelay* relay() const { return attempt_ ? attempt_->relay() : nullptr; }
  const std::shared_ptr<ClientRequest>& requestIn(const std::optional<router::Form>& form) const {
    return form ? translations_.at(*form) : request_;
  }
  router::Hash hashOfBody() const;
  void onAttemptNamed(std::string_view id) override { stored_ids_.onNamed(id); }
  void onAttemptToolMade(std::string_view id) override { stored_ids_.onToolMade(id); }
  void onAttemptRefusesUsage() override;
  void onAttemptLacksPath() override;
  void onAttemptBegan() override;
  void onAttemptOutput() override;
  void onAttemptCommits() override;
  bool onAttemptFails(router::UpstreamError error) override;
  bool askForRetry(const router::UpstreamError& error);
  void onTranslatedForRetry(const router::Decision& decision);

  // End.
  void onAttemptLastEvent() override;
  void onAttemptRelayed(std::optional<journal::Code> reason) override;
  void onAttemptBroke(const Refusal& error) override { endInError(error); }
  bool endIfLastEventSeen();
  void endWithEstimate();
  void answerEstimate(const std::string& body);
  void endInError(const Refusal& error);
  void tell(const Refusal& error, Seen seen);
  router::Outcome leaveRouter(std::optional<journal::Code> reason);
  void writeEnding(const router::Outcome& outcome);
  void onBarrierDone(SyncWait::Outcome outcome);
  void stopConfirming();

  Worker& worker_;
  Services& services_;
  CommitBarrier barrier_;
  WithheldStream& client_;
  std::optional<SyncWait> recording_;
  net::Event grace_; // For the endpoint to end its message, after its last event.
  const std::shared_ptr<const ConfigSnapshot> snapshot_;
  CallRecord record_;
  StoredIds stored_ids_{services_.owners, barrier_, record_};
  Stage stage_ = Stage::New;
  router::Api api_ = router::Api::OtherOpenAi;
  bool has_last_event_ = false;
  Account::Permit permit_;
  std::shared_ptr<ClientRequest> request_; // Null once no further attempt can need it.
  std::optional<BodyReceiver> receiver_;   // Until the body is whole.
  Intake intake_{worker_, record_, stored_ids_, request_,
                 [this](auto to) { route(std::move(to)); }};
  net::Offload counting_{worker_.loop(), worker_.helper()}; // Of tokens, for an estimate.
  Translations translations_{worker_, record_};
  std::optional<router::Form> form_;               // Of the attempt.
  std::unique_ptr<TranslatingStream> translating_; // While it has one.
  std::unique_ptr<Attempt> attempt_;
  std::optional<Suspension> suspension_;
  std::optional<KeepAlive> keep_alive_; // While a streamed call is routed.
};

} // namespace warmgate::gateway
