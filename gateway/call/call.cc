#include "gateway/call/call.h"

#include <algorithm>

#include <spdlog/spdlog.h>

#include "gateway/admin/pages.h"
#include "gateway/worker.h"

namespace warmgate::gateway {
namespace {

using journal::Code;
using journal::Phases;
using Action = router::Orders::Action;

constexpr size_t kMaxQuotedBytes = 200;
constexpr size_t kMaxQuotedTroubles = 3;
constexpr std::chrono::seconds kMaxRetryAfter(60);

bool forwardsCredential(const Setup& setup, const config::Route& route) {
  const auto has_no_key = [&setup](size_t id) { return setup.site(id).settings.api_key.empty(); };
  return std::ranges::any_of(route.endpoints, has_no_key) ||
         std::ranges::any_of(route.fallback, has_no_key, &config::Fallback::endpoint);
}

// Why the route's endpoints are down, each cause after a semicolon.
std::string troublesOf(const Setup& setup, const config::Route& route) {
  std::string text;
  size_t quoted = 0;
  for (const router::EndpointId id : route.allEndpoints()) {
    const Site& site = setup.site(id);
    const std::string trouble = site.vitals->trouble();
    if (!trouble.empty() && ++quoted <= kMaxQuotedTroubles) {
      text += fmt::format("; {}: {}", site.settings.name, trouble);
    }
  }
  return text;
}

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
  if (answerPublicPage(services_, head, client_) || !acceptHead(head)) {
    return;
  }
  worker_.enroll(record_.id(), *this);
  Intake::Owner& owner = *this;
  intake_.emplace(owner, worker_, client_, record_, *inbound_).begin();
}

bool Call::acceptHead(http::RequestHead& head) {
  stage_ = Stage::Receiving;
  const auto identified = record_.identify(head.headers);
  const auto api = head.method == "POST" ? router::apiAt(head.path()) : std::nullopt;
  if (!api) {
    endInError(Code::NotFound, fmt::format("Warmgate does not serve {} {}", head.method,
                                           head.path().substr(0, kMaxQuotedBytes)));
    return false;
  }
  record_.describe(*api);
  const auto hint_text = head.headers.find("x-warmgate-prefix");
  const auto hint = hint_text ? router::PrefixHint::parse(*hint_text) : router::PrefixHint();
  if (!identified || !hint) {
    endInError(Code::InvalidRequest, identified ? hint.error() : identified.error());
  } else if (head.headers.find("content-encoding").value_or("identity") != "identity") {
    endInError(Code::InvalidRequest, "content-encoding is not supported; send the body as it is");
  } else if (services_.draining) {
    endInError(Code::ServerRestarting, journal::info(Code::ServerRestarting).meaning);
  } else {
    inbound_ = std::make_shared<Inbound>(std::move(head), setup_, services_.buffers);
    inbound_->api = *api;
    inbound_->hint = *hint;
    return true;
  }
  return false;
}

std::span<char> Call::bodyWindow() {
  return intake_->window();
}

void Call::onBody(std::string_view bytes) {
  intake_->take(bytes);
}

void Call::onBodyRefused(const Refusal& refusal) {
  endInError(refusal.code, refusal.message);
}

void Call::onRejected(const http::ProtocolError& error) {
  if (stage_ == Stage::New) {
    stage_ = Stage::Receiving;
    std::ignore = record_.identify(error.headers);
  }
  endInError(codeOf(error), error.cause, error.status);
}

void Call::onEnd() {
  record_.enter(&Phases::scan);
  intake_->end();
  intake_.reset();
  const config::Route* route = scan();
  if (route == nullptr) {
    return;
  }
  record_.begin();
  record_.enter(&Phases::wait);
  stage_ = Stage::Routed;
  const router::Orders orders =
      services_.router->arrive({record_.id(), worker_.id(), {setup_, route}, inbound_});
  follow(orders);
}

const config::Route* Call::scan() {
  if (const auto scanned = inbound_->scanBody(services_.hasher); !scanned) {
    endInError(Code::InvalidRequest, scanned.error());
    return nullptr;
  }
  const std::string& model = inbound_->scan.model;
  record_.describe(inbound_->scan);
  const config::Route* route = setup_->findRoute(model);
  if (route == nullptr) {
    endInError(Code::ModelNotFound, fmt::format("no route serves the model \"{}\"", model));
    return nullptr;
  }
  record_.describe(*route);
  const router::Hasher& hasher = services_.hasher;
  inbound_->readPrompt(
      route->upstream_model.empty() ? model : route->upstream_model,
      forwardsCredential(*setup_, *route) ? inbound_->credential(hasher) : router::Hash(), hasher);
  return route;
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
    refuse(orders);
  } else if (orders.action == Action::Send && !attempt_) {
    std::shared_ptr<Upstream> upstream =
        worker_.upstream(setup_->site(orders.endpoint.value_or(0)));
    http::Request request =
        inbound_->attemptRequest(*upstream, record_.route(), orders, record_.beginAttempt());
    Attempt::Owner& owner = *this;
    attempt_ = std::make_unique<Attempt>(owner, record_, client_, std::move(upstream),
                                         std::move(request), orders, inbound_->scan.choices);
  }
}

void Call::refuse(const router::Orders& orders) {
  std::string message(journal::info(orders.refusal).meaning);
  http::Headers headers;
  if (orders.refusal == Code::EngineUnavailable) {
    message += troublesOf(*setup_, record_.route());
  } else if (orders.come_back_after > Duration::zero()) {
    const auto seconds = std::chrono::ceil<std::chrono::seconds>(orders.come_back_after);
    message += fmt::format("; it has asked for a pause of {} s more", seconds.count());
    headers.add("retry-after", std::to_string(std::min(seconds, kMaxRetryAfter).count()));
  }
  endInError(orders.refusal, message, 0, std::move(headers));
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
  endInError(reason, fmt::format("endpoint {}: {}", record_.endpoint(), cause));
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
    endInError(Code::Shutdown, journal::info(Code::Shutdown).meaning);
  } else {
    finish(cause == http::Interruption::ClientLeft ? Code::ClientLeft : Code::ClientStalled);
  }
}

void Call::endInError(Code code, std::string_view message, int status, http::Headers headers) {
  const router::Outcome outcome = leaveRouter(code);
  if (journal::info(code).terminal == journal::Terminal::Failed && worker_.mayLog(code)) {
    spdlog::warn("call {} failed: {}: {}", record_.rid(), name(code), message);
  }
  if (!record_.responded()) {
    status = status != 0 ? status : journal::info(code).status;
    record_.respond(status, headers);
    sendError(client_, status, std::move(headers), code, message);
  } else if (attempt_->relaysEvents()) {
    client_.sendData(router::errorEvent(code, message));
    client_.sendEnd();
  } else {
    client_.abort();
  }
  record_.end(outcome);
}

router::Outcome Call::leaveRouter(std::optional<Code> reason) {
  stage_ = Stage::Ended;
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
