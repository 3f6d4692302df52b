// How a call ends, and how its client learns of that only once the journal has it.
#include <spdlog/spdlog.h>

#include "gateway/request/local_reply.h"
#include "gateway/call/call.h"
#include "gateway/runtime/worker.h"

namespace warmgate::gateway {
namespace {

using journal::Code;

// After its last event an endpoint gets this long to end its message, which keeps the connection.
constexpr Duration kEndOfMessageGrace = std::chrono::milliseconds(250);

} // namespace

void Call::onAttemptLastEvent() {
  if (client_.withholds() && !std::exchange(has_last_event_, true)) {
    client_.markEnd();
    grace_.runAfter(kEndOfMessageGrace);
  }
}

void Call::onGraceOver() {
  if (!endIfAllIsSaid()) {
    grace_.runAfter(kEndOfMessageGrace);
  }
}

void Call::onAttemptRelayed(std::optional<Code> reason) {
  finish(reason);
  client_.sendEnd();
}

void Call::onAttemptBroke(Code reason, std::string_view cause) {
  endInError({reason, fmt::format("endpoint {}: {}", record_.endpoint(true), cause)});
}

bool Call::endIfAllIsSaid() {
  if (!attempt_ || !attempt_->hasSaidAll() || !record_.responded()) {
    return false;
  }
  onAttemptRelayed(attempt_->reply().is_error ? std::optional(Code::UpstreamError) : std::nullopt);
  return true;
}

void Call::stop() {
  if (stage_ != Stage::Confirming && !endIfAllIsSaid()) {
    endInError(Refusal::of(Code::Shutdown));
  }
}

void Call::onInterrupted(http::Interruption cause) {
  if (cause == http::Interruption::ServerStopping) {
    stop();
  } else if (stage_ != Stage::Confirming && !endIfAllIsSaid()) {
    // Clients hang up on the last event, without waiting for the end of the HTTP message.
    finish(cause == http::Interruption::ClientLeft ? Code::ClientLeft : Code::ClientStalled);
  }
  stopConfirming();
}

void Call::endInError(const Refusal& error) {
  const router::Outcome outcome = leaveRouter(error.code);
  if (info(error.code).terminal == journal::Terminal::Failed && worker_.mayLog(error.code)) {
    spdlog::warn("call {} failed: {}: {}", record_.rid(), name(error.code), error.message);
  }
  client_.markEnd();
  tell(error, record_.responded() ? Seen::AllBeforeTheEnd : Seen::Nothing);
  writeEnding(outcome);
}

void Call::tell(const Refusal& error, Seen seen) {
  if (seen == Seen::Nothing) {
    http::Headers headers;
    record_.respond(statusOf(error), headers);
    sendError(client_, error, api_, std::move(headers));
  } else if (seen == Seen::AllBeforeTheEnd && attempt_ && attempt_->relaysEvents()) {
    client_.sendData(
        router::errorEvent(api_, error.code, error.message, attempt_->eventsRelayed()));
    client_.sendEnd();
  } else {
    client_.abort();
  }
}

router::Outcome Call::leaveRouter(std::optional<Code> reason) {
  if (stage_ == Stage::Recording) {
    record_.endJournalWait();
  }
  stage_ = Stage::Ended;
  grace_.cancel();
  journal_wait_.cancel();
  owners_wait_.cancel();
  permit_.reset();
  worker_.forget(record_.id());
  if (receiver_) {
    receiver_->stopWaiting();
  }
  if (attempt_) {
    attempt_->close();
  }
  if (split_) {
    split_->prefill.reset();
  }
  router::Outcome outcome = record_.conclude(reason, attempt_ ? &attempt_->reply() : nullptr);
  if ((attempt_ || split_) && reason &&
      journal::info(*reason).terminal == journal::Terminal::Failed) {
    outcome.fault = attemptFault();
  }
  const router::Decision decision = services_.router->finish(record_.id(), outcome);
  record_.note(decision);
  spdlog::debug("call {} ended: {}", record_.rid(), reason ? name(*reason) : "ok");
  return outcome;
}

void Call::finish(std::optional<Code> reason) {
  writeEnding(leaveRouter(reason));
}

void Call::writeEnding(const router::Outcome& outcome) {
  journal::Writer& writer = services_.journal;
  const bool awaits_record = writer.confirmsEndings() &&
                             outcome.reason != Code::JournalUnavailable && writer.mayAwaitEnding();
  awaitOwners();
  record_.end(outcome, awaits_record
                           ? journal_wait_.start(writer.isStrict() ? journal::kSyncPatience
                                                                   : journal::kDurablePatience,
                                                 [this](auto synced) { onEndingSynced(synced); })
                           : journal::OnSynced());
  if (!awaits_record && !owners_wait_.isWaiting()) {
    client_.release();
    return;
  }
  stage_ = Stage::Confirming;
  worker_.enroll(record_.id(), *this);
  client_.pauseReceiving();
}

void Call::onEndingSynced(SyncWait::Outcome outcome) {
  if (outcome == SyncWait::Outcome::Synced || !services_.journal.isStrict()) {
    if (outcome != SyncWait::Outcome::Synced) {
      services_.journal.onEndingLate();
    }
    releaseIfConfirmed();
    return;
  }
  stopConfirming();
  if (outcome == SyncWait::Outcome::TimedOut) {
    record_.withholdEnding(); // The record may yet be written, and must not mislead.
  }
  if (worker_.mayLog(Code::JournalUnavailable)) {
    spdlog::warn("call {} failed: journal_unavailable: its ending was not synced", record_.rid());
  }
  tell(Refusal::of(Code::JournalUnavailable), client_.discard());
}

void Call::releaseIfConfirmed() {
  if (!journal_wait_.isWaiting() && !owners_wait_.isWaiting()) {
    stopConfirming();
    client_.release();
  }
}

void Call::stopConfirming() {
  if (stage_ == Stage::Confirming) {
    stage_ = Stage::Ended;
    journal_wait_.cancel();
    owners_wait_.cancel();
    worker_.forget(record_.id());
  }
}

} // namespace warmgate::gateway
