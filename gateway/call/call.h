#pragma once

#include <memory>
#include <optional>
#include <string_view>

#include "gateway/call/attempt.h"
#include "gateway/call/call_record.h"
#include "gateway/call/inbound.h"
#include "gateway/call/intake.h"
#include "gateway/http/stream.h"

namespace warmgate::gateway {

class Worker;

// One request on the applications' port: receive, scan, follow the router's orders, relay, and
// write one ending.
class Call final : public http::RequestHandler, private Intake::Owner, private Attempt::Owner {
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

  // It has been granted memory, or the router has new orders for it.
  void wake();

private:
  enum class Stage : uint8_t { New, Receiving, Routed, Ended };

  // Receive.
  Result<void, Refusal> accept(http::RequestHead& head,
                               const Result<const KeyRing::Key*, Refusal>& key);
  void onBodyRefused(const Refusal& refusal) override;

  // Scan, place, wait and forward.
  Result<router::Arrival, Refusal> scan();
  void follow(const router::Orders& orders);
  void closeAttempt();
  router::Fault attemptFault() const;
  void onAttemptNamed(std::string_view id) override;
  void onAttemptOutput() override;
  void onAttemptCommits() override;
  void onAttemptFails(journal::Code reason, std::string_view cause) override;
  void onAttemptRelayed(std::optional<journal::Code> reason) override;
  void onAttemptBroke(journal::Code reason, std::string_view cause) override;

  // End.
  void endInError(const Refusal& error);
  router::Outcome leaveRouter(std::optional<journal::Code> reason);
  void finish(std::optional<journal::Code> reason);

  Worker& worker_;
  Services& services_;
  http::ServerStream& client_;
  const std::shared_ptr<const Setup> setup_;
  CallRecord record_;
  Stage stage_ = Stage::New;
  router::Api api_ = router::Api::OtherOpenAi;
  KeyUsage::Seat seat_;
  std::shared_ptr<Inbound> inbound_; // Let go once no further attempt can need it.
  std::optional<Intake> intake_;     // Until the body is whole.
  std::unique_ptr<Attempt> attempt_;
};

} // namespace warmgate::gateway
