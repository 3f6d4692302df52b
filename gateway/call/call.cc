#include "gateway/call/call.h"

#include <spdlog/spdlog.h>

#include "gateway/request/local_reply.h"
#include "gateway/request/cors.h"
#include "gateway/request/stored_request.h"
#include "gateway/request/routing.h"
#include "gateway/net/clock.h"
#include "gateway/runtime/worker.h"

namespace warmgate::gateway {
namespace {

using journal::Code;
using journal::Phases;
using Action = router::Decision::Action;

constexpr size_t kMaxQuotedBytes = 200;

} // namespace

Call::Call(Worker& worker, http::ServerStream& client, MonoTime first_byte)
    : worker_(worker), services_(worker.services()), client_(client), journal_wait_(worker.loop()),
      owners_wait_(worker.loop()), grace_(worker.loop(), [this](short) { onGraceOver(); }),
      setup_(worker.setup()), record_(services_, *setup_, first_byte) {
  if (services_.journal.confirmsEndings()) {
    client_.withhold();
  }
}

Call::~Call() {
  if (stage_ != Stage::New && stage_ < Stage::Confirming) {
    spdlog::error("call {} was dropped without an ending: internal", record_.rid());
    record_.end(leaveRouter(Code::Internal));
  }
  stopConfirming();
}

void Call::onHead(http::RequestHead head) {
  // Pages are not journaled, so they have nothing to wait for.
  http::ServerStream& unwithheld = client_.client();
  const auto origin = checkOrigin(setup_->config, head);
  if (answerProbe(services_, head, unwithheld) ||
      answerPreflight(origin.value_or(""), head, unwithheld)) {
    return;
  }
  record_.allowOrigin(origin.value_or(""));
  const auto key = origin.and_then([&](auto) { return setup_->keys.authenticate(head.headers); });
  if (key && isRead(head) &&
      answerModels(services_, *setup_, *key, head, record_.corsHeaders(), unwithheld)) {
    return;
  }
  stage_ = Stage::Receiving;
  if (const auto accepted = accept(head, key); !accepted) {
    endInError(accepted.error());
    return;
  }
  worker_.enroll(record_.id(), *this);
  BodyReceiver::Owner& owner = *this;
  receiver_.emplace(owner, worker_, client_, record_, *request_).begin();
}

Result<void, Refusal> Call::accept(http::RequestHead& head,
                                   const Result<const Authenticator::Key*, Refusal>& key) {
  const auto identified = record_.identify(head.headers);
  const auto target = router::targetOf(head.method, head.path());
  api_ = target ? target->api : apiOfSender(head.headers);
  if (target) {
    record_.describe(api_);
  }
  if (key) {
    record_.describe(*key);
  }
  if (!services_.journal.isAvailable()) {
    return fail(Refusal::of(Code::JournalUnavailable));
  }
  if (!key) {
    return fail(key.error());
  }
  if (!target) {
    return fail(Refusal{Code::NotFound, fmt::format("Warmgate does not serve {} {}", head.method,
                                                    head.path().substr(0, kMaxQuotedBytes))});
  }
  const auto hint_text = head.headers.find("x-warmgate-prefix");
  const auto hint = hint_text ? router::PrefixHint::parse(*hint_text) : router::PrefixHint();
  if (!identified || !hint) {
    return fail(Refusal{Code::InvalidRequest, identified ? hint.error() : identified.error()});
  }
  if (head.headers.find("content-encoding").value_or("identity") != "identity") {
    return fail(
        Refusal{Code::InvalidRequest, "content-encoding is not supported; send the body as it is"});
  }
  if (services_.draining) {
    return fail(Refusal::of(Code::ServerRestarting));
  }
  if (*key != nullptr) {
    auto permit = (*key)->usage->admit((*key)->settings, net::now());
    if (!permit) {
      return fail(permit.error());
    }
    permit_ = std::move(*permit);
  }
  std::string stored_id(target->stored_id);
  request_ = std::make_shared<ClientRequest>(std::move(head), setup_, services_.buffers);
  request_->api = api_;
  request_->hint = *hint;
  request_->key = *key;
  request_->permit = permit_;
  request_->stored_id = std::move(stored_id);
  request_->listed_path = target->must_be_listed ? request_->path() : "";
  return {};
}

std::span<char> Call::bodyWindow() {
  return stage_ == Stage::Receiving ? receiver_->window() : std::span<char>();
}

void Call::onBody(std::string_view bytes) {
  if (stage_ == Stage::Receiving) {
    receiver_->take(bytes);
  }
}

void Call::onBodyRefused(const Refusal& refusal) {
  endInError(refusal);
}

void Call::onRejected(const http::ProtocolError& error) {
  if (stage_ == Stage::New) {
    stage_ = Stage::Receiving;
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
  record_.enter(&Phases::scan);
  receiver_->end();
  receiver_.reset();
  if (const auto scanned = scan(); !scanned) {
    endInError(scanned.error());
  } else if (request_->stored_id.empty() && request_->scan.references.empty()) {
    route(nullptr);
  } else {
    findOwners();
  }
}

void Call::route(const OwnerLookup* stored) {
  const Result<Destination, Refusal> to = destinationOf(*request_, stored);
  if (!to) {
    endInError(to.error());
    return;
  }
  const router::Hasher& hasher = services_.hasher;
  record_.describe(*to->route);
  request_->credentials = &setup_->traitsOf(*to->route).credentials;
  request_->readPrompt(scopeOf(*request_, *setup_, *to->route, hasher), hasher);
  router::Arrival arrival{record_.id(),      worker_.id(), {setup_, to->route},
                          request_,          to->pinned,   qosOf(*request_, hasher),
                          record_.isTraced()};
  if (services_.journal.isStrict()) {
    arriveOnceRecorded(std::move(arrival));
    return;
  }
  record_.begin();
  record_.enter(&Phases::wait);
  arrive(std::move(arrival));
}

// The router hears of it only then, so no pre-warm or slot copy can go ahead on its behalf.
void Call::arriveOnceRecorded(router::Arrival arrival) {
  stage_ = Stage::Recording;
  record_.enter(&Phases::wait);
  record_.begin(journal_wait_.start(journal::kSyncPatience,
                                    [this, arrival = std::move(arrival)](auto outcome) mutable {
                                      if (outcome == SyncWait::Outcome::Synced) {
                                        record_.endJournalWait();
                                        arrive(std::move(arrival));
                                      } else {
                                        endInError(Refusal::of(Code::JournalUnavailable));
                                      }
                                    }));
}

void Call::arrive(router::Arrival arrival) {
  stage_ = Stage::Routed;
  const router::Decision decision = services_.router->arrive(std::move(arrival));
  if (decision.keep > 0) {
    // After this turn of the loop, so that the call does not wait for the copy.
    worker_.loop().post([call = request_, &route = record_.route(), length = decision.keep,
                         &services = services_] { keepPrefix(*call, route, length, services); });
  }
  follow(decision);
}

Result<void, Refusal> Call::scan() {
  if (const auto scanned = request_->scanBody(services_.hasher, &services_.scans); !scanned) {
    const bool no_memory = scanned.error() == router::kNoMemoryToScan;
    return fail(Refusal{no_memory ? Code::MemoryPressure : Code::InvalidRequest, scanned.error()});
  }
  const router::ScannedBody& scan = request_->scan;
  record_.describe(scan);
  stores_ = scan.layout.stores;
  // A server-side tool may leave a container behind.
  if (stores_ || scan.has_server_tools) {
    client_.withhold();
  }
  return {};
}

void Call::wake() {
  if (stage_ == Stage::Routed) {
    const router::Decision decision = services_.router->decision(record_.id());
    follow(decision);
  } else if (stage_ == Stage::Receiving) {
    receiver_->onMemoryGranted();
  }
}

void Call::follow(const router::Decision& decision) {
  if (attempt_ && attempt_->generation() != decision.generation) {
    closeAttempt();
    record_.onAttemptFailed(Code::Regrouped);
  }
  record_.note(decision);
  if (decision.action == Action::Refuse) {
    endInError(explain(decision, services_.setup, record_.route()));
  } else if (decision.action == Action::Send && !attempt_ && !split_) {
    decision.decoder ? beginSplit(decision)
                   : beginAttempt(decision, record_.host(), record_.beginAttempt());
  }
}

void Call::beginAttempt(const router::Decision& decision, const Host& host, std::string_view id,
                        const router::Leg* leg) {
  std::shared_ptr<Upstream> upstream = worker_.upstream(host);
  http::Request request =
      request_->attemptRequest(*upstream, record_.route(), decision.rewrite, id, leg);
  record_.propagateTrace(request.headers, host);
  Attempt::Owner& owner = *this;
  attempt_ = std::make_unique<Attempt>(owner, record_, client_, std::move(upstream),
                                       std::move(request), decision, *request_);
}

router::Fault Call::attemptFault() const {
  router::Fault fault = attempt_ ? attempt_->fault() : router::Fault();
  fault.at_decoder = split_ != nullptr;
  fault = split_ ? split_->fault.value_or(fault) : fault;
  fault.body = services_.hasher.of(request_ ? request_->body : record_.rid());
  return fault;
}

void Call::closeAttempt() {
  if (attempt_) {
    attempt_->close();
    worker_.loop().dispose(std::move(attempt_));
  }
  if (split_) {
    split_->prefill.reset();
    worker_.loop().dispose(std::move(split_));
  }
}

void Call::onAttemptRefusesUsage() {
  const router::Fault fault = attempt_->fault();
  request_->usage_refused_at = record_.host().id;
  closeAttempt();
  record_.onAttemptFailed(Code::UpstreamRejected, fault);
  const router::Decision decision = services_.router->resend(record_.id());
  follow(decision);
}

void Call::onAttemptOutput() {
  const uint32_t generation = attempt_->generation();
  const router::Decision decision = services_.router->answered(record_.id(), generation);
  follow(decision);
  if (decision.generation == generation) {
    request_.reset();
  }
}

void Call::onAttemptCommits() {
  const router::Decision decision = services_.router->committed(record_.id(), attempt_->generation());
  follow(decision);
}

void Call::onAttemptFails(Code reason, std::string_view cause) {
  split_ ? onLegFailed(reason, cause, attemptFault()) : retry(reason, cause);
}

bool Call::retry(Code reason, std::string_view cause) {
  const uint32_t generation = split_ ? split_->decision.generation : attempt_->generation();
  const router::Fault fault = attemptFault();
  const router::Decision decision =
      services_.router->retry(record_.id(), generation, {.reason = reason, .fault = fault});
  if (decision.generation != generation) {
    if (worker_.mayLog(reason)) {
      spdlog::warn("call {} tries again after {}: endpoint {}: {}", record_.rid(), name(reason),
                   record_.endpoint(fault.at_decoder), cause);
    }
    closeAttempt();
    record_.onAttemptFailed(reason, fault);
  }
  follow(decision);
  return decision.generation != generation;
}

void Call::onWritable() {
  if (attempt_) {
    attempt_->onClientWritable();
  }
}

} // namespace warmgate::gateway
