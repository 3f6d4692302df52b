#include "gateway/call/call.h"

#include <spdlog/spdlog.h>

#include "config/base/assertion.h"
#include "gateway/call/split_attempt.h"
#include "gateway/net/clock.h"
#include "gateway/request/cors.h"
#include "gateway/request/forwarding.h"
#include "gateway/request/head_checks.h"
#include "gateway/request/local_reply.h"
#include "gateway/request/routing.h"
#include "gateway/request/stored_request.h"
#include "router/protocol/translate/translate.h"

namespace warmgate::gateway {
namespace {

using journal::Code;
using journal::Phases;
using Action = router::Decision::Action;

// After its last event, an endpoint gets this long to end its HTTP message, so that the connection
// can be reused.
constexpr Duration kEndOfMessageGrace = std::chrono::milliseconds(250);

// Clients retry on a status and not on an error event, so a head is not sent just before a refusal.
constexpr Duration kRefusalLatency = std::chrono::milliseconds(100);
constexpr Duration kWorthAwaitingStatus = std::chrono::seconds(15) + kRefusalLatency;

} // namespace

Call::Call(Worker& worker, http::ServerStream& client, MonoTime first_byte)
    : worker_(worker), services_(worker.services()),
      barrier_(worker, client, [this](auto outcome) { onBarrierDone(outcome); }),
      client_(barrier_.stream()), grace_(worker.loop(),
                                         [this](short) {
                                           if (!endIfLastEventSeen()) {
                                             grace_.runAfter(kEndOfMessageGrace);
                                           }
                                         }),
      snapshot_(worker.snapshot()), record_(worker, *snapshot_, first_byte) {}

Call::~Call() {
  if (stage_ != Stage::New && stage_ < Stage::Confirming) {
    spdlog::error("call {} was dropped without an ending: internal", record_.rid());
    record_.end(leaveRouter(Code::Internal));
  }
  stopConfirming();
}

void Call::enter(Stage next) {
  ensure(std::exchange(stage_, next) < next);
}

void Call::onHead(http::RequestHead head) {
  // Local replies are not journaled, so they have nothing to wait for.
  http::ServerStream& unwithheld = client_.client();
  normalizeAzureTarget(head);
  const auto origin = checkOrigin(snapshot_->config, head);
  if (answerProbe(services_, head, unwithheld) ||
      answerPreflight(origin.value_or(""), head, unwithheld)) {
    return;
  }
  record_.allowOrigin(origin.value_or(""));
  auto caller =
      origin.and_then([&](auto) { return snapshot_->tenants.authenticate(head.headers); });
  if (caller && isRead(head) &&
      (answerModels(*snapshot_, *caller->tenant, head, record_.corsHeaders(), unwithheld) ||
       answerUsage(*caller, head, record_.corsHeaders(), unwithheld) ||
       answerWebSocket(head, record_.corsHeaders(), unwithheld))) {
    return;
  }
  enter(Stage::Receiving);
  const ReadHead read{router::targetOf(head.method, head.path()), std::move(caller),
                      record_.identify(head.headers)};
  api_ = read.target ? read.target->api : apiOfSender(head.headers);
  record_.describe(read.target ? router::dialectOf(api_).name : "", read.caller.value_or(Caller()));
  auto accepted = acceptHead(head, read, snapshot_, worker_);
  if (!accepted) {
    endInError(accepted.error());
    return;
  }
  request_ = std::move(accepted->request);
  permit_ = std::move(accepted->permit);
  worker_.enroll(record_.id(), *this);
  const auto on_refused = [this](const Refusal& refusal) { endInError(refusal); };
  receiver_.emplace(on_refused, worker_, client_, record_, *request_).begin();
}

std::span<char> Call::bodyWindow() {
  return stage_ == Stage::Receiving ? receiver_->window() : std::span<char>();
}

void Call::onBody(std::string_view bytes) {
  if (stage_ == Stage::Receiving) {
    receiver_->take(bytes);
  }
}

void Call::onRejected(const http::ProtocolError& error) {
  if (stage_ == Stage::New) {
    enter(Stage::Receiving);
    std::ignore = record_.identify(error.headers);
    api_ = apiOfSender(error.headers);
  }
  if (stage_ != Stage::Confirming) {
    endInError(refusalOf(error));
  }
}

void Call::onEnd() {
  if (stage_ != Stage::Receiving) {
    return;
  }
  enter(Stage::Reading);
  const size_t granted = receiver_->granted();
  receiver_.reset();
  intake_.start(granted);
}

void Call::route(Result<Destination, Refusal> to) {
  if (!to) {
    endInError(to.error());
    return;
  }
  if (to->estimates_count) {
    endWithEstimate();
    return;
  }
  const auto qos = request_->tenant().qos(services_.hasher);
  router::Arrival arrival{record_.id(),           worker_.id(),
                          {snapshot_, to->route}, request_->forRouter(),
                          std::move(to->pinned),  qos,
                          record_.isTraced(),     record_.findSession(request_->parsed, qos.key)};
  if (const auto reserved = record_.reserve(*request_); !reserved) {
    endInError(reserved.error());
    return;
  }
  if (!services_.journal.isStrict()) {
    record_.begin();
    record_.enter(&Phases::wait);
    arrive(std::move(arrival));
    return;
  }
  // The router learns of the call only once it is journaled, so no pre-warm is sent for an
  // unrecorded call.
  enter(Stage::Recording);
  record_.enter(&Phases::wait);
  SyncWait& wait = recording_.emplace(worker_.loop());
  record_.begin(
      wait.start(journal::kSyncTimeout, [this, arrival = std::move(arrival)](auto outcome) mutable {
        if (outcome == SyncWait::Outcome::Synced) {
          record_.endJournalWait();
          arrive(std::move(arrival));
        } else {
          endInError(Refusal::of(Code::JournalUnavailable));
        }
      }));
}

void Call::arrive(router::Arrival arrival) {
  enter(Stage::Routed);
  const router::Decision decision = services_.router.with(&Router::arrive, std::move(arrival));
  if (const auto longest = snapshot_->config.keepalive;
      longest && request_->parsed.scan.stream && request_->parsed.dialect().isGated()) {
    keep_alive_.emplace(worker_.loop(), client_, *longest, [this] { return breakSilence(); });
  }
  keepIfHot(decision, std::nullopt);
  follow(decision);
}

void Call::keepIfHot(const router::Decision& decision, const std::optional<router::Form>& form) {
  if (decision.keep > 0) {
    // Not now, so that the call does not wait for the copy.
    const std::shared_ptr<ClientRequest>& call = requestIn(form);
    (call->isLarge() ? worker_.helper() : worker_.loop())
        .post([call, &route = record_.route(), length = decision.keep, &services = services_] {
          keepPrefix(*call, route, length, services);
        });
  }
}

void Call::wake() {
  if (stage_ == Stage::Routed && !counting_.isRunning()) {
    followOrGiveUp(services_.router.with(&Router::decision, record_.id()));
    if (keep_alive_) {
      keep_alive_->check(); // It may have been left silent for a refusal that did not come.
    }
  } else if (stage_ == Stage::Receiving) {
    receiver_->onMemoryGranted();
  }
}

void Call::followOrGiveUp(const router::Decision& decision) {
  follow(decision);
  if (decision.lost && stage_ == Stage::Routed && attempt_ && !suspension_) {
    attempt_->giveUp(*decision.lost);
  }
}

void Call::follow(const router::Decision& decision) {
  if (attempt_ && attempt_->generation() != decision.generation) {
    closeAttempt();
    record_.onAttemptFailed({Code::Regrouped});
  }
  record_.note(decision);
  if (decision.action == Action::Refuse) {
    endInError(translations_.explain(decision, explain(decision, *snapshot_, record_.route())));
  } else if (decision.action == Action::Translate) {
    translations_.make(request_, ensured(decision.form),
                       [this, form = decision.form](const router::Decision& next) {
                         keepIfHot(next, form);
                         follow(next);
                       });
  } else if (decision.action == Action::Send && !attempt_) {
    send(decision);
  }
}

void Call::send(const router::Decision& decision) {
  form_ = decision.form;
  const std::shared_ptr<ClientRequest>& request = requestIn(form_);
  record_.noteProvenance(decision.provenance, *request);
  if (decision.keeps_turn) {
    keepTurn(*request, record_.route(), decision, services_);
  }
  if (form_) {
    translating_ = std::make_unique<TranslatingStream>(
        worker_.loop(), client_, *request, record_.rid(),
        TranslatingStream::Hooks{[this] { return relay(); },
                                 [this](const Refusal& fault) { endInError(fault); }});
  }
  const Attempt::Context call{*this, worker_, record_,
                              form_ ? static_cast<http::ServerStream&>(*translating_) : client_};
  if (decision.decoder) {
    attempt_ = std::make_unique<SplitAttempt>(call, request, decision);
  } else {
    attempt_ = std::make_unique<DirectAttempt>(call, *request, decision, record_.host(),
                                               record_.beginAttempt(), DirectAttempt::DecodeLeg());
  }
}

bool Call::canAddEvent() const {
  if (translating_) {
    return !translating_->holdsHead();
  }
  return relay() == nullptr || !relay()->hasSentBytes() || relay()->isBetweenEvents();
}

std::optional<Duration> Call::breakSilence() {
  if (!record_.responded()) {
    const auto status = services_.router.with(&Router::statusOf, record_.id());
    if (status && status->expires_in && *status->expires_in <= kWorthAwaitingStatus) {
      return std::max(*status->expires_in, Duration::zero()) + kRefusalLatency;
    }
    http::Headers headers;
    headers.add("content-type", "text/event-stream");
    headers.add("cache-control", "no-cache");
    headers.add("x-accel-buffering", "no");
    record_.respond(200, headers);
    client_.sendHead(200, headers, std::nullopt);
  }
  if (canAddEvent() && (relay() == nullptr || !relay()->hasSeenLastEvent()) &&
      !client_.congested()) {
    client_.sendData(router::dialectOf(api_).ping);
  }
  return std::nullopt;
}

void Call::closeAttempt() {
  suspension_.reset();
  attempt_->close();
  worker_.loop().dispose(std::move(attempt_));
  if (translating_) {
    translating_->close();
    worker_.loop().dispose(std::move(translating_));
  }
}

router::Hash Call::hashOfBody() const {
  return services_.hasher.of(request_ ? request_->parsed.body : record_.rid());
}

void Call::onAttemptRefusesUsage() {
  const router::UpstreamError error = attempt_->errorFor(Code::UpstreamRejected);
  requestIn(form_)->usage_refused_at = record_.host().id;
  closeAttempt();
  record_.onAttemptFailed(error);
  follow(services_.router.with(&Router::resend, record_.id()));
}

void Call::onAttemptLacksPath() {
  const router::UpstreamError error = attempt_->errorFor(Code::UpstreamRejected);
  if (router::countsTokens(request_->head().path())) {
    closeAttempt();
    endWithEstimate();
    return;
  }
  const uint32_t generation = attempt_->generation();
  const router::Decision decision =
      services_.router.with(&Router::lacksApi, record_.id(), generation);
  if (decision.generation != generation) {
    closeAttempt();
    record_.onAttemptFailed(error);
  }
  follow(decision);
}

void Call::onAttemptBegan() {
  follow(services_.router.with(&Router::began, record_.id(), attempt_->generation()));
}

void Call::onAttemptOutput() {
  const uint32_t generation = attempt_->generation();
  const router::Decision decision =
      services_.router.with(&Router::answered, record_.id(), generation);
  follow(decision);
  if (decision.generation == generation) {
    request_.reset();
    translations_.clear();
  }
}

void Call::onAttemptCommits() {
  follow(services_.router.with(&Router::committed, record_.id(), attempt_->generation()));
}

bool Call::onAttemptFails(router::UpstreamError error) {
  error.body = hashOfBody();
  return askForRetry(error);
}

void Call::onTranslatedForRetry(const router::Decision& decision) {
  if (suspension_) {
    record_.enter(suspension_->phase);
  }
  followOrGiveUp(decision);
  const std::optional<Suspension> ended = std::exchange(suspension_, {});
  if (ended && stage_ == Stage::Routed && !askForRetry(ended->error) && !suspension_) {
    attempt_->resume();
  }
}

bool Call::askForRetry(const router::UpstreamError& error) {
  const uint32_t generation = attempt_->generation();
  router::Decision decision =
      services_.router.with(&Router::retry, record_.id(), generation, error);
  if (decision.form_for_retry && !error.is_given_up) {
    record_.stopAttemptClock();
  }
  if (decision.form_for_retry && request_->isLarge()) {
    // One that is only given up may yet answer, so it goes on meanwhile.
    if (!error.is_given_up) {
      suspension_ = {error, record_.phase()};
      record_.enter(&Phases::scan);
      attempt_->suspend();
    }
    translations_.makeBesideAttempt(
        request_, *decision.form_for_retry,
        [this](const router::Decision& next) { onTranslatedForRetry(next); });
  }
  while (decision.form_for_retry && !request_->isLarge()) {
    record_.note(decision);
    translations_.makeForRetry(*request_, *decision.form_for_retry);
    decision = services_.router.with(&Router::retry, record_.id(), generation, error);
  }
  const bool goes_on = decision.generation != generation;
  if (goes_on) {
    if (worker_.mayLog(error.code)) {
      spdlog::warn("call {} tries again after {}: endpoint {}: {}", record_.rid(), name(error.code),
                   record_.endpoint(error.at_decoder), error.cause);
    }
    closeAttempt();
    record_.onAttemptFailed(error);
  }
  follow(decision);
  return goes_on;
}

void Call::onWritable() {
  if (attempt_) {
    attempt_->onClientWritable();
  }
}

void Call::onAttemptLastEvent() {
  if (client_.withholds() && !std::exchange(has_last_event_, true)) {
    client_.markEnd();
    grace_.runAfter(kEndOfMessageGrace);
  }
}

void Call::onAttemptRelayed(std::optional<Code> reason) {
  if (translating_ && !translating_->holdsHead()) {
    client_.markEnd();
  }
  if (const auto finished = translating_ ? translating_->finish() : Result<void, Refusal>();
      !finished) {
    endInError(finished.error());
    return;
  }
  writeEnding(leaveRouter(reason));
  client_.sendEnd();
}

bool Call::endIfLastEventSeen() {
  if (relay() == nullptr || !relay()->hasSeenLastEvent() || !relay()->isCommitted()) {
    return false;
  }
  onAttemptRelayed(relay()->reply().is_error ? std::optional(Code::UpstreamError) : std::nullopt);
  return true;
}

void Call::stop() {
  if (stage_ != Stage::Confirming && !endIfLastEventSeen()) {
    endInError(Refusal::of(Code::Shutdown));
  }
}

void Call::onInterrupted(http::Interruption cause) {
  if (cause == http::Interruption::ServerStopping) {
    stop();
  } else if (stage_ != Stage::Confirming && !endIfLastEventSeen()) {
    // Clients hang up on the last event, without waiting for the end of the HTTP message.
    writeEnding(leaveRouter(cause == http::Interruption::ClientLeft ? Code::ClientLeft
                                                                    : Code::ClientStalled));
  }
  stopConfirming();
}

void Call::endWithEstimate() {
  counting_.run(
      request_->isLarge(),
      [request = request_, api = api_] {
        return router::estimatedCount(api, request->parsed.body);
      },
      [this](const std::string& body) { answerEstimate(body); });
}

void Call::answerEstimate(const std::string& body) {
  const router::Outcome outcome = leaveRouter(std::nullopt);
  http::Headers headers;
  headers.add("content-type", "application/json");
  headers.add("x-warmgate-estimate", "true");
  record_.respond(200, headers);
  client_.respond(200, headers, body);
  writeEnding(outcome);
}

void Call::endInError(const Refusal& error) {
  const router::Outcome outcome = leaveRouter(error.code);
  if (info(error.code).terminal == journal::Terminal::Failed && worker_.mayLog(error.code)) {
    spdlog::warn("call {} failed: {}: {}", record_.rid(), name(error.code), error.message);
  }
  client_.markEnd();
  const bool has_head = record_.responded() && !(translating_ && translating_->holdsHead());
  tell(error, has_head ? Seen::AllBeforeTheEnd : Seen::Nothing);
  writeEnding(outcome);
}

void Call::tell(const Refusal& error, Seen seen) {
  if (seen == Seen::Nothing) {
    http::Headers headers;
    record_.respond(statusOf(error), headers);
    sendError(client_, error, api_, std::move(headers));
  } else if (seen == Seen::AllBeforeTheEnd && canAddEvent()) {
    const size_t events = translating_         ? translating_->eventCount()
                          : relay() != nullptr ? relay()->eventsRelayed()
                                               : 0;
    client_.sendData(router::dialectOf(api_).errorEvent(error.code, error.message, events));
    client_.sendEnd();
  } else {
    client_.abort();
  }
}

router::Outcome Call::leaveRouter(std::optional<Code> reason) {
  if (stage_ == Stage::Recording) {
    record_.endJournalWait();
  }
  enter(Stage::Confirming);
  grace_.cancel();
  keep_alive_.reset();
  intake_.cancel();
  translations_.cancel();
  counting_.cancel();
  if (recording_) {
    recording_->cancel();
  }
  barrier_.cancel();
  permit_.reset();
  if (receiver_) {
    receiver_->stopWaiting();
  }
  router::Outcome outcome =
      record_.conclude(reason, relay() != nullptr ? &relay()->reply() : nullptr);
  if (attempt_) {
    attempt_->close();
  }
  if (translating_) {
    translating_->close();
  }
  if (suspension_) {
    outcome.error = suspension_->error;
  } else if (attempt_ && reason && journal::terminalOf(reason) == journal::Terminal::Failed) {
    outcome.error = attempt_->errorFor(*reason);
    outcome.error->body = hashOfBody();
  }
  record_.note(services_.router.with(&Router::finish, record_.id(), outcome));
  if (worker_.logs_each_call) {
    spdlog::debug("call {} ended: {}", record_.rid(), reason ? name(*reason) : "ok");
  }
  return outcome;
}

void Call::writeEnding(const router::Outcome& outcome) {
  if (relay() != nullptr && relay()->head().status < 300 && !translating_) {
    stored_ids_.onReply(relay()->reply(),
                        snapshot_->traitsOf(record_.route()).has_several_accounts);
  }
  record_.end(outcome, outcome.reason != Code::JournalUnavailable ? barrier_.awaitEnding()
                                                                  : journal::OnSynced());
  if (!barrier_.isWaiting()) {
    onBarrierDone(SyncWait::Outcome::Synced);
    return;
  }
  worker_.enroll(record_.id(), *this); // A call refused at its head is not yet enrolled.
  client_.pauseReceiving();
}

void Call::onBarrierDone(SyncWait::Outcome outcome) {
  stopConfirming();
  if (outcome == SyncWait::Outcome::Synced) {
    client_.release();
    return;
  }
  if (outcome == SyncWait::Outcome::TimedOut) {
    record_.withholdEnding(); // The record may yet be written, and must not mislead.
  }
  if (worker_.mayLog(Code::JournalUnavailable)) {
    spdlog::warn("call {} failed: journal_unavailable: its ending was not synced", record_.rid());
  }
  tell(Refusal::of(Code::JournalUnavailable), client_.discard());
}

void Call::stopConfirming() {
  if (stage_ == Stage::Confirming) {
    enter(Stage::Ended);
    barrier_.cancel();
    worker_.forget(record_.id());
  }
}

} // namespace warmgate::gateway
