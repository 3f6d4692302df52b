#include "gateway/call/call.h"

#include <algorithm>

#include <spdlog/spdlog.h>

#include "gateway/admin/pages.h"
#include "gateway/net/clock.h"
#include "gateway/worker.h"

namespace warmgate::gateway {
namespace {

using journal::Code;
using journal::Phases;
using Action = router::Orders::Action;

// Memory is granted as a body arrives, so that a head alone cannot claim much of it.
constexpr size_t kFirstRoom = 64 * kKiB;
constexpr size_t kRoomGrowth = 4;
constexpr size_t kMaxQuotedBytes = 200;

size_t bodyLimit(const config::Config& config) {
  return std::min(config.limits.max_body, config.limits.max_buffered);
}

// An unread body has no route yet, so it waits no longer than any route allows.
Duration shortestMaxWait(const config::Config& config) {
  Duration shortest = Duration::max();
  for (const config::Route& route : config.routes) {
    shortest = std::min(shortest, route.queue.max_wait);
  }
  return shortest;
}

bool forwardsCredential(const config::Config& config, const config::Route& route) {
  return std::ranges::any_of(route.endpoints, [&config](size_t endpoint) {
    return config.endpoints[endpoint].api_key.empty();
  });
}

} // namespace

Call::Call(Worker& worker, http::ServerStream& client, MonoTime first_byte)
    : worker_(worker), services_(worker.services()), client_(client),
      record_(services_, first_byte) {}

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
  if (longestBody() > bodyLimit(*services_.config)) {
    refuseAsTooLarge();
  } else {
    makeRoom(kFirstRoom);
  }
}

size_t Call::longestBody() const {
  return inbound_->declaredLength().value_or(bodyLimit(*services_.config));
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
    inbound_ = std::make_shared<Inbound>(std::move(head), services_.buffers);
    inbound_->api = *api;
    inbound_->hint = *hint;
    return true;
  }
  return false;
}

void Call::makeRoom(size_t bytes) {
  room_ = std::min(bytes, longestBody());
  if (!inbound_->allocate(inbound_->declaredLength().value_or(room_))) {
    endInError(Code::MemoryPressure, "the system has no memory for this body");
  } else if (!inbound_->lease().tryGrowTo(room_)) {
    waitForMemory();
  }
}

void Call::waitForMemory() {
  client_.pauseReceiving();
  record_.enter(&Phases::wait);
  memory_wait_began_ = net::now();
  memory_deadline_ = std::make_unique<net::Event>(worker_.loop(), [this](short) {
    endInError(Code::MemoryPressure, "other bodies fill limits.max_buffered");
  });
  memory_deadline_->runAfter(shortestMaxWait(*services_.config));
  worker_.enroll(record_.id(), *this);
  inbound_->lease().waitToGrowTo(room_, [&worker = worker_, id = record_.id()] {
    worker.loop().post([&worker, id] { worker.wake(id); });
  });
}

void Call::endMemoryWait() {
  memory_deadline_->cancel();
  record_.addMemoryWait(net::now() - std::exchange(memory_wait_began_, {}));
  record_.enter(&Phases::receive);
}

std::span<char> Call::bodyWindow() {
  return inbound_->freeSpace().first(room_ - inbound_->body.size());
}

void Call::onBody(std::string_view bytes) {
  const size_t size = inbound_->body.size() + bytes.size();
  if (size > longestBody()) {
    refuseAsTooLarge();
    return;
  }
  // Bytes that were read in place must be taken before the buffer can move.
  const bool fits = size <= room_;
  if (fits) {
    inbound_->append(bytes);
  }
  if (size >= room_ && room_ < longestBody()) {
    makeRoom(kRoomGrowth * size);
  }
  if (!fits && stage_ != Stage::Ended) {
    inbound_->append(bytes);
  }
}

void Call::refuseAsTooLarge() {
  const config::Limits& limits = services_.config->limits;
  endInError(Code::RequestTooLarge,
             fmt::format("the body is larger than limits.{}, which is {}",
                         limits.max_body <= limits.max_buffered ? "max_body" : "max_buffered",
                         describeSize(bodyLimit(*services_.config))));
}

void Call::onMalformed(const http::ProtocolError& error) {
  if (stage_ == Stage::New) {
    stage_ = Stage::Receiving;
    std::ignore = record_.identify({});
  }
  const bool too_large = error.status == 413 || error.status == 431;
  endInError(too_large ? Code::RequestTooLarge : Code::InvalidRequest, error.cause, error.status);
}

void Call::onEnd() {
  record_.enter(&Phases::scan);
  if (const size_t size = inbound_->body.size(); size < room_ && inbound_->allocate(size)) {
    inbound_->lease().shrinkTo(size);
  }
  std::shared_ptr<const config::Route> route = scan();
  if (!route) {
    return;
  }
  record_.begin();
  record_.enter(&Phases::wait);
  stage_ = Stage::Routed;
  worker_.enroll(record_.id(), *this);
  const router::Orders orders =
      services_.router->arrive({record_.id(), worker_.id(), std::move(route), inbound_});
  follow(orders);
}

std::shared_ptr<const config::Route> Call::scan() {
  if (const auto scanned = inbound_->scanBody(services_.hasher); !scanned) {
    endInError(Code::InvalidRequest, scanned.error());
    return nullptr;
  }
  const std::string& model = inbound_->scan.model;
  record_.describe(inbound_->scan);
  const config::Config& config = *services_.config;
  const std::shared_ptr<const config::Route> route(services_.config, config.findRoute(model));
  if (!route) {
    endInError(Code::ModelNotFound, fmt::format("no route serves the model \"{}\"", model));
    return nullptr;
  }
  record_.describe(route);
  const router::Hasher& hasher = services_.hasher;
  inbound_->readPrompt(
      route->upstream_model.empty() ? model : route->upstream_model,
      forwardsCredential(config, *route) ? inbound_->credential(hasher) : router::Hash(), hasher);
  return route;
}

void Call::wake() {
  if (stage_ == Stage::Routed) {
    const router::Orders orders = services_.router->orders(record_.id());
    follow(orders);
  } else {
    endMemoryWait();
    client_.resumeReceiving();
  }
}

void Call::follow(const router::Orders& orders) {
  if (attempt_ && attempt_->generation() != orders.generation) {
    closeAttempt();
    record_.onAttemptFailed(Code::Regrouped, std::nullopt);
  }
  record_.note(orders);
  if (orders.action == Action::Refuse) {
    endInError(orders.refusal, journal::info(orders.refusal).meaning);
  } else if (orders.action == Action::Send && !attempt_) {
    Upstream& upstream = worker_.upstream(orders.endpoint.value_or(0));
    const std::string attempt_id = record_.beginAttempt();
    Attempt::Owner& owner = *this;
    attempt_ = std::make_unique<Attempt>(
        owner, record_, client_, upstream,
        inbound_->attemptRequest(upstream, record_.route(), orders, attempt_id), orders,
        inbound_->scan.choices);
  }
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

void Call::onAttemptRelayed(std::optional<Code> reason) {
  finish(reason);
  client_.sendEnd();
}

void Call::onAttemptBroke(Code reason, std::string_view cause) {
  if (reason == Code::ClientStalled) {
    finish(reason);
    client_.abort();
    return;
  }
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

void Call::endInError(Code code, std::string_view message, int status) {
  const router::Outcome outcome = leaveRouter(code);
  if (journal::info(code).terminal == journal::Terminal::Failed && worker_.mayLog(code)) {
    spdlog::warn("call {} failed: {}: {}", record_.rid(), name(code), message);
  }
  if (!record_.responded()) {
    status = status != 0 ? status : journal::info(code).status;
    http::Headers headers;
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
  if (memory_wait_began_ != MonoTime()) {
    endMemoryWait();
  }
  if (attempt_) {
    attempt_->close();
  }
  const router::Outcome outcome = record_.conclude(reason, attempt_ ? &attempt_->reply() : nullptr);
  const router::Orders orders = services_.router->finish(record_.id(), outcome);
  record_.note(orders);
  spdlog::debug("call {} ended: {}", record_.rid(), reason ? name(*reason) : "ok");
  return outcome;
}

void Call::finish(std::optional<Code> reason) {
  record_.end(leaveRouter(reason));
}

} // namespace warmgate::gateway
