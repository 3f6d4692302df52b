#include "gateway/call/call.h"

#include <spdlog/spdlog.h>

#include "gateway/admin/pages.h"
#include "gateway/call/kept_request.h"
#include "gateway/call/routing.h"
#include "gateway/net/clock.h"
#include "gateway/worker.h"

namespace warmgate::gateway {
namespace {

using journal::Code;
using journal::Phases;
using Action = router::Orders::Action;

constexpr size_t kMaxQuotedBytes = 200;

} // namespace

Call::Call(Worker& worker, http::ServerStream& client, MonoTime first_byte)
    : worker_(worker), services_(worker.services()), client_(client), setup_(worker.setup()),
      record_(services_, *setup_, first_byte) {}

Call::~Call() {
  if (stage_ == Stage::Receiving || stage_ == Stage::Routed) {
    spdlog::error("call {} was dropped without an ending: internal", record_.rid());
    finish(Code::Internal);
  }
}

void Call::onHead(http::RequestHead head) {
  if (answerProbe(services_, head, client_)) {
    return;
  }
  const auto key = setup_->keys.authenticate(head.headers);
  if (key && answerModels(services_, *setup_, *key, head, client_)) {
    return;
  }
  stage_ = Stage::Receiving;
  if (const auto accepted = accept(head, key); !accepted) {
    endInError(accepted.error());
    return;
  }
  worker_.enroll(record_.id(), *this);
  Intake::Owner& owner = *this;
  intake_.emplace(owner, worker_, client_, record_, *inbound_).begin();
}

Result<void, Refusal> Call::accept(http::RequestHead& head,
                                   const Result<const KeyRing::Key*, Refusal>& key) {
  const auto identified = record_.identify(head.headers);
  const auto target = router::targetOf(head.method, head.path());
  api_ = target ? target->api : apiOfSender(head.headers);
  if (target) {
    record_.describe(api_);
  }
  if (!key) {
    return fail(key.error());
  }
  record_.describe(*key);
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
    return fail(Refusal{Code::ServerRestarting, std::string(info(Code::ServerRestarting).meaning)});
  }
  if (*key != nullptr) {
    auto seat = (*key)->usage->admit((*key)->settings, net::now());
    if (!seat) {
      return fail(seat.error());
    }
    seat_ = std::move(*seat);
  }
  std::string stored_id(target->stored_id);
  inbound_ = std::make_shared<Inbound>(std::move(head), setup_, services_.buffers);
  inbound_->api = api_;
  inbound_->hint = *hint;
  inbound_->key = *key;
  inbound_->seat = seat_;
  inbound_->stored_id = std::move(stored_id);
  return {};
}

std::span<char> Call::bodyWindow() {
  return intake_->window();
}

void Call::onBody(std::string_view bytes) {
  intake_->take(bytes);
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
  endInError(refusalOf(error));
}

void Call::onEnd() {
  record_.enter(&Phases::scan);
  intake_->end();
  intake_.reset();
  Result<router::Arrival, Refusal> arrival = scan();
  if (!arrival) {
    endInError(arrival.error());
    return;
  }
  record_.begin();
  record_.enter(&Phases::wait);
  stage_ = Stage::Routed;
  const router::Orders orders = services_.router->arrive(std::move(*arrival));
  if (orders.keep > 0) {
    // After this turn of the loop, so that the call does not wait for the copy.
    worker_.loop().post([call = inbound_, &route = record_.route(), length = orders.keep,
                         &services = services_] { keepPrefix(*call, route, length, services); });
  }
  follow(orders);
}

Result<router::Arrival, Refusal> Call::scan() {
  const router::Hasher& hasher = services_.hasher;
  if (const auto scanned = inbound_->scanBody(hasher); !scanned) {
    const bool no_memory = scanned.error() == router::kNoMemoryToScan;
    return fail(Refusal{no_memory ? Code::MemoryPressure : Code::InvalidRequest, scanned.error()});
  }
  record_.describe(inbound_->scan);
  return destinationOf(*inbound_, services_).map([&](const Destination& to) {
    record_.describe(*to.route);
    inbound_->readPrompt(scopeOf(*inbound_, *setup_, *to.route, hasher), hasher);
    return router::Arrival{record_.id(), worker_.id(), {setup_, to.route},
                           inbound_,     to.pinned,    claimOf(*inbound_, hasher)};
  });
}

void Call::wake() {
  if (stage_ == Stage::Routed) {
    const router::Orders orders = services_.router->orders(record_.id());
    follow(orders);
  } else {
    intake_->onMemoryGranted();
  }
}

void Call::follow(const router::Orders& orders) {
  if (attempt_ && attempt_->generation() != orders.generation) {
    closeAttempt();
    record_.onAttemptFailed(Code::Regrouped, std::nullopt);
  }
  record_.note(orders);
  if (orders.action == Action::Refuse) {
    endInError(explain(orders, *setup_, record_.route()));
  } else if (orders.action == Action::Send && !attempt_) {
    std::shared_ptr<Upstream> upstream =
        worker_.upstream(setup_->site(orders.endpoint.value_or(0)));
    http::Request request = inbound_->attemptRequest(*upstream, record_.route(), orders.fitting,
                                                     record_.beginAttempt());
    Attempt::Owner& owner = *this;
    attempt_ = std::make_unique<Attempt>(owner, record_, client_, std::move(upstream),
                                         std::move(request), orders, *inbound_);
  }
}

router::Fault Call::attemptFault() const {
  router::Fault fault = attempt_->fault();
  fault.body = services_.hasher.of(inbound_ ? inbound_->body : record_.rid());
  return fault;
}

void Call::closeAttempt() {
  attempt_->close();
  worker_.loop().dispose(std::move(attempt_));
}

void Call::onAttemptNamed(std::string_view id) {
  const router::Hasher& hasher = services_.hasher;
  services_.stored.remember(hasher.of(id),
                            {hasher.of(record_.endpoint()), hasher.of(record_.key())});
}

void Call::onAttemptOutput() {
  const uint32_t generation = attempt_->generation();
  const router::Orders orders = services_.router->answered(record_.id(), generation);
  follow(orders);
  if (orders.generation == generation) {
    inbound_.reset();
  }
}

void Call::onAttemptCommits() {
  const router::Orders orders = services_.router->committed(record_.id(), attempt_->generation());
  follow(orders);
}

void Call::onAttemptFails(Code reason, std::string_view cause) {
  const uint32_t generation = attempt_->generation();
  const router::Fault fault = attemptFault();
  const router::Orders orders =
      services_.router->retry(record_.id(), generation, {.reason = reason, .fault = fault});
  if (orders.generation != generation) {
    if (worker_.mayLog(reason)) {
      spdlog::warn("call {} tries again after {}: endpoint {}: {}", record_.rid(), name(reason),
                   record_.endpoint(), cause);
    }
    closeAttempt();
    record_.onAttemptFailed(reason, fault.status != 0 ? std::optional(fault.status) : std::nullopt);
  }
  follow(orders);
}

void Call::onAttemptRelayed(std::optional<Code> reason) {
  finish(reason);
  client_.sendEnd();
}

void Call::onAttemptBroke(Code reason, std::string_view cause) {
  endInError({reason, fmt::format("endpoint {}: {}", record_.endpoint(), cause)});
}

void Call::onWritable() {
  if (attempt_) {
    attempt_->onClientWritable();
  }
}

void Call::onInterrupted(http::Interruption cause) {
  if (attempt_ && attempt_->hasSaidAll() && record_.responded()) {
    // Clients hang up on the last event, without waiting for the end of the HTTP message.
    finish(attempt_->reply().is_error ? std::optional(Code::UpstreamError) : std::nullopt);
  } else if (cause == http::Interruption::ServerStopping) {
    endInError({Code::Shutdown, std::string(info(Code::Shutdown).meaning)});
  } else {
    finish(cause == http::Interruption::ClientLeft ? Code::ClientLeft : Code::ClientStalled);
  }
}

void Call::endInError(const Refusal& error) {
  const router::Outcome outcome = leaveRouter(error.code);
  if (info(error.code).terminal == journal::Terminal::Failed && worker_.mayLog(error.code)) {
    spdlog::warn("call {} failed: {}: {}", record_.rid(), name(error.code), error.message);
  }
  if (!record_.responded()) {
    http::Headers headers;
    record_.respond(statusOf(error), headers);
    sendError(client_, error, api_, std::move(headers));
  } else if (attempt_->relaysEvents()) {
    client_.sendData(
        router::errorEvent(api_, error.code, error.message, attempt_->eventsRelayed()));
    client_.sendEnd();
  } else {
    client_.abort();
  }
  record_.end(outcome);
}

router::Outcome Call::leaveRouter(std::optional<Code> reason) {
  stage_ = Stage::Ended;
  seat_.reset();
  worker_.forget(record_.id());
  if (intake_) {
    intake_->stopWaiting();
  }
  if (attempt_) {
    attempt_->close();
  }
  router::Outcome outcome = record_.conclude(reason, attempt_ ? &attempt_->reply() : nullptr);
  if (attempt_ && reason && journal::info(*reason).terminal == journal::Terminal::Failed) {
    outcome.fault = attemptFault();
  }
  const router::Orders orders = services_.router->finish(record_.id(), outcome);
  record_.note(orders);
  spdlog::debug("call {} ended: {}", record_.rid(), reason ? name(*reason) : "ok");
  return outcome;
}

void Call::finish(std::optional<Code> reason) {
  record_.end(leaveRouter(reason));
}

} // namespace warmgate::gateway
