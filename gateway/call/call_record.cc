#include "gateway/call/call_record.h"

#include <fmt/compile.h>
#include <fmt/format.h>

#include "gateway/net/clock.h"
#include "gateway/request/cors.h"
#include "gateway/request/estimate.h"
#include "gateway/request/standing.h"
#include "journal/format/text.h"

namespace warmgate::gateway {
namespace {

using journal::Code;
using journal::Phases;

constexpr size_t kMaxIdBytes = 512;
// A longer prompt fits in no context, and examining it would hold up other calls.
constexpr size_t kMostExaminedBytes = 8 * kMiB;

// As coding agents and other routers' clients send them.
constexpr auto kSessionHeaders = std::to_array<std::string_view>(
    {"x-session-id", "x-claude-code-session-id", "session-id", "session_id", "thread-id",
     "x-session-affinity", "x-dynamo-session-id"});

bool isUsableId(std::string_view id) {
  return id.size() <= kMaxIdBytes && journal::isValidUtf8(id);
}

} // namespace

CallRecord::CallRecord(Worker& worker, const ConfigSnapshot& snapshot, MonoTime first_byte)
    : worker_(worker), services_(worker.services()), snapshot_(snapshot), first_byte_(first_byte),
      phase_began_(first_byte) {}

Result<void> CallRecord::identify(const http::Headers& headers) {
  id_ = ++services_.last_call;
  rid_ = services_.ridOf(id_);
  const std::string_view trace_id = headers.find("x-trace-id").value_or("");
  echoes_trace_id_ = !trace_id.empty() && isUsableId(trace_id);
  trace_id_ = echoes_trace_id_ ? trace_id : "";
  joinTrace(headers);
  for (const std::string_view name : kSessionHeaders) {
    if (const std::string_view value = headers.find(name).value_or("");
        !value.empty() && isUsableId(value)) {
      session_ = value;
      break;
    }
  }

  for (const std::string_view name : {"x-request-id", "x-client-request-id", "x-trace-id"}) {
    const std::string_view value = headers.find(name).value_or("");
    if (!isUsableId(value)) {
      return fail(fmt::format("{} must be UTF-8 of at most {} bytes", name, kMaxIdBytes));
    }
    if (!value.empty()) {
      client_rid_ = value;
      break;
    }
  }
  return {};
}

void CallRecord::joinTrace(const http::Headers& headers) {
  const auto traceparent = headers.find("traceparent");
  const auto caller = traceparent ? TraceContext::parse(*traceparent) : std::nullopt;
  if (const std::optional<config::Tracing>& tracing = snapshot_.config.tracing) {
    trace_ = CallTrace::begin(
        {caller, headers.find("tracestate").value_or(""), services_.hasher.of(rid_), first_byte_},
        tracing->sample);
  }
  if (trace_id_.empty() && (caller || trace_)) {
    trace_id_ = (caller ? *caller : trace_->context()).traceIdInHex();
  }
}

http::Headers CallRecord::corsHeaders() const {
  http::Headers headers;
  gateway::allowOrigin(origin_, headers);
  return headers;
}

void CallRecord::propagateTrace(http::Headers& to_endpoint, const Host& host) const {
  if (trace_ && !host.settings.isThirdParty()) {
    trace_->propagate(to_endpoint);
  }
}

void CallRecord::addMemoryWait(Duration waited) {
  memory_wait_ += waited;
  if (trace_) {
    const MonoTime now = net::now();
    trace_->addQueueWait({Code::MemoryPressure, now - waited, now});
  }
}

void CallRecord::describe(const router::ScannedBody& scan, std::string_view path) {
  if (trace_) {
    trace_->setPath(path);
  }
  model_ = scan.model;
  stream_ = scan.stream;
}

std::optional<router::Hash> CallRecord::findSession(const router::Request& request,
                                                    router::Hash sender) {
  const router::Hasher& hasher = services_.hasher;
  if (!session_.empty()) {
    return hasher.chain(sender, hasher.of(session_));
  }
  if (request.prompt) {
    const router::Hash id = request.dialect().has_messages
                                ? request.opening()
                                : router::Hash{services_.router.with(
                                      &Router::sessionOf, *request.read().fingerprint())};
    // 15 digits fit in a string without an allocation.
    session_ = fmt::format(FMT_COMPILE("{:015x}"), hasher.chain(id, sender).low >> 4);
  }
  return std::nullopt;
}

void CallRecord::enter(Phase phase) {
  const MonoTime now = net::now();
  phases_.*phase_ += (now - phase_began_).count();
  phase_ = phase;
  phase_began_ = now;
}

journal::CallBegan CallRecord::began() const {
  return {.ids = ids(),
          .arrival_ts_us = arrival_ts_us_,
          .api = api_,
          .model = model_,
          .key = key(),
          .trace_id = trace_id_,
          .session = session_,
          .subject = subject_,
          .variant = route_ != nullptr ? route_->variantName() : ""};
}

// Reading what is stored, and counting tokens, cost nothing.
Result<void, Refusal> CallRecord::reserve(const ClientRequest& request) {
  const std::string_view path = request.head().path();
  if (!tenant_->hasKey() || request.parsed.api == router::Api::Stored ||
      path.ends_with("_tokens") || path.ends_with("tokenize")) {
    return {};
  }
  arrival_ts_us_ = net::wallMicros(first_byte_);
  return estimateOf(request, *route_, journal::dayOf(arrival_ts_us_))
      .and_then([this](const Estimate& estimate) {
        return tenant_->account->tryReserve(estimate, phase_began_).map([&] {
          estimate_ = estimate;
        });
      });
}

void CallRecord::begin(journal::OnSynced on_synced) {
  if (!reservation_) {
    arrival_ts_us_ = arrival_ts_us_ != 0 ? arrival_ts_us_ : net::wallMicros(first_byte_);
    journal::CallBegan record = began();
    if (estimate_) {
      record.charge = {estimate_->day, estimate_->expected};
    }
    reservation_ = services_.journal.append(record, std::move(on_synced));
  }
}

void CallRecord::endJournalWait() {
  const MonoTime since = phase_began_;
  enter(phase_);
  journal_wait_us_ = (phase_began_ - since).count();
}

void CallRecord::note(const router::Decision& decision) {
  gate_ = decision.gate;
  rewrite_ = decision.rewrite;
  if (decision.action == router::Decision::Action::Send) {
    upstream_api_ = decision.form ? router::dialectOf(decision.form->api).name : "";
  }
  waits_ = decision.waits;
  lease_wait_ = decision.lease_wait;
  implied_miss_ = decision.implied_miss;
  estimated_usage_ = decision.estimated_usage;
  cache_ttl_ = decision.cache_ttl;
  if (const router::WarmerId earlier = std::exchange(led_as_, decision.led_as);
      earlier != 0 && earlier != led_as_) {
    services_.onWarmerEnded(earlier, {});
  }
  if (decision.endpoint) {
    host_ = worker_.host(*decision.endpoint, &snapshot_);
    is_at_fallback_ = decision.is_at_fallback;
  }
  for (const router::Hold& hold : decision.holds) {
    write(hold);
  }
  for (const router::QueueWait& wait : decision.queue_waits) {
    trace_->addQueueWait(wait);
  }
}

void CallRecord::noteProvenance(const router::Provenance& provenance,
                                const ClientRequest& request) {
  provenance_ = provenance;
  // A retry would find only its own prompt.
  if (provenance.length > 0 && !resemblance_ &&
      request.parsed.read().length() <= kMostExaminedBytes) {
    resemblance_ =
        services_.sketches.examine(request.parsed, provenance, request.sender(), services_.hasher);
  }
}

std::string_view CallRecord::endpoint(bool at_decoder) const {
  if (at_decoder && legs_) {
    return legs_->decoder->settings.name;
  }
  return host_ != nullptr ? std::string_view(host_->settings.name) : "";
}

void CallRecord::write(const router::Hold& hold) {
  const auto host = worker_.host(hold.endpoint, &snapshot_);
  const std::string warm_id = services_.warmIdOf(hold.warm_id, hold.peer_run);
  const std::string warmer_rid = services_.ridOf(hold.warmer_call, hold.peer_run);
  const std::string prefix = services_.nameOf(hold.prefix);
  const journal::PrefixHeld record{.ids = ids(),
                                   .endpoint = host->settings.name,
                                   .attempt = attempts_ + 1,
                                   .waited_us = hold.waited.count(),
                                   .ended = hold.ended,
                                   .warmer = hold.warmer,
                                   .warm_id = warm_id,
                                   .warmer_rid = warmer_rid,
                                   .prefix = prefix,
                                   .prefix_tokens = hold.prefix_tokens,
                                   .left = hold.left,
                                   .sent = hold.sent,
                                   .unheld = hold.unheld};
  services_.journal.append(record, reservation());
  if (!held_ || held_->endpoint != record.endpoint) {
    held_ = std::make_unique<HeldCall>(HeldCall{.endpoint = host->settings.name});
  }
  held_->addWait(record, hold.written_for);
  if (trace_) {
    trace_->addHold(record, hold.since);
  }
}

std::string CallRecord::beginAttempt() {
  enter(&Phases::upstream);
  if (trace_) {
    trace_->beginAttempt(phase_began_);
  }
  return rid_ + "-" + fmt::format_int(++attempts_).c_str();
}

void CallRecord::beginPrefill(router::EndpointId decoder) {
  legs_ = std::make_unique<Legs>(Legs{worker_.host(decoder, &snapshot_), phase_began_});
}

void CallRecord::endPrefill() {
  legs_->prefill_ended = attempt_stopped_at_.value_or(net::now());
}

void CallRecord::beginDecode() {
  legs_->decode_began = net::now();
}

void CallRecord::onConnected() {
  if (legs_) {
    return; // The time so far includes the prefill, so it is not all connection time.
  }
  enter(&Phases::upstream);
  phases_.connect += std::exchange(phases_.upstream, 0);
}

void CallRecord::onResponseHead(const http::Headers& headers) {
  const std::string_view id =
      headers.find("x-request-id").value_or(headers.find("request-id").value_or(""));
  upstream_rid_ = isUsableId(id) ? id : "";
}

void CallRecord::onFirstOutput() {
  enter(&Phases::relay);
  ttft_ = phase_began_ - first_byte_;
}

void CallRecord::stopAttemptClock() {
  enter(phase_);
  attempt_stopped_at_ = endOfAttempt(); // It may wait for one translation after another.
}

void CallRecord::onAttemptFailed(const router::UpstreamError& error) {
  enter(&Phases::wait);
  const int64_t took = std::exchange(phases_.connect, 0) + std::exchange(phases_.upstream, 0) +
                       std::exchange(phases_.relay, 0);
  phases_.failed_attempts += took;
  upstream_rid_.clear();
  const std::optional<int> status = error.status != 0 ? std::optional(error.status) : std::nullopt;
  const journal::AttemptFailed record{
      ids(), endpoint(error.at_decoder), attempts_, error.code, status, took};
  services_.journal.append(record, reservation());
  if (trace_) {
    trace_->endAttempt(record, endOfAttempt());
  }
  attempt_stopped_at_.reset();
  legs_.reset();
}

void CallRecord::respond(int status, http::Headers& headers) {
  status_ = status;
  const auto add = [&headers](std::string_view name, std::string_view value) {
    if (!value.empty()) {
      headers.add(name, value);
    }
  };
  addLimitHeaders(*tenant_, headers);
  gateway::allowOrigin(origin_, headers);
  add("x-request-id", ids().client_rid);
  if (api_ == router::dialectOf(router::Api::Messages).name && !headers.find("request-id")) {
    add("request-id", ids().client_rid); // Where Anthropic's SDKs look.
  }
  add("x-trace-id", echoes_trace_id_ ? std::string_view(trace_id_) : "");
  add("x-warmgate-rid", rid_);
  add("x-warmgate-upstream-rid", upstream_rid_);
  add("x-warmgate-endpoint", endpoint());
  add("x-warmgate-upstream-api", upstream_api_);
  add("x-warmgate-untranslatable", untranslatable_);
  add("x-warmgate-variant", route_ != nullptr ? route_->variantName() : "");
  add("x-warmgate-decode-endpoint", legs_ ? endpoint(true) : "");
  if (gate_) {
    add("x-warmgate-gate", name(*gate_));
    add("x-warmgate-held-us",
        fmt::format_int(waits_[static_cast<size_t>(Code::PrefixHeld)]).c_str());
  }
}

router::Outcome CallRecord::conclude(std::optional<Code> reason, const router::Reply* reply) {
  enter(phase_);
  begin();
  return {reason, reply, phase_began_ - first_byte_, ttft_};
}

void CallRecord::end(const router::Outcome& outcome, journal::OnSynced on_synced) {
  enter(phase_); // The router has just ended its last wait, and no wait may outlast the call.
  const Duration total = phase_began_ - first_byte_;
  journal::CallEnded record{.began = began(),
                            .reason = outcome.reason,
                            .status = status_,
                            .endpoint = endpoint(),
                            .upstream_rid = upstream_rid_,
                            .upstream_api = upstream_api_,
                            .stream = stream_,
                            .gate = gate_,
                            .attempts = attempts_,
                            .total_us = total.count(),
                            .waits_us = waits_,
                            .phases_us = phases_,
                            .journal_wait_us = journal_wait_us_};
  if (legs_) {
    record.legs = {endpoint(true),
                   (legs_->prefill_ended.value_or(endOfAttempt()) - legs_->began).count()};
    record.legs.prefill_usage = legs_->prefill_usage;
    if (legs_->decode_began) {
      record.legs.decode_us = (endOfAttempt() - *legs_->decode_began).count();
    }
  }
  if (lease_wait_ > Duration::zero()) {
    record.lease_wait_us = lease_wait_.count();
  }
  record.waits_us[static_cast<size_t>(Code::MemoryPressure)] += memory_wait_.count();
  if (route_ != nullptr) {
    const std::string_view renamed = host_ != nullptr ? rewrite_.model : route_->upstream_model;
    record.route = route_->model;
    record.upstream_model = renamed.empty() ? model_ : renamed;
  }
  record.implied_miss = implied_miss_;
  record.fallback = is_at_fallback_;
  if (outcome.reply != nullptr) {
    record.cost = outcome.reply->cost;
    record.estimated_usage = estimated_usage_;
    if (estimated_usage_.value_or(record.cost.usage).cache_write_tokens > 0) {
      record.cost.cache_ttl = cache_ttl_;
    }
    record.upstream_rid = upstream_rid_.empty() ? outcome.reply->id : upstream_rid_;
  }
  if (ttft_) {
    record.ttft_us = ttft_->count();
    if (const int64_t tokens = record.cost.usage.output_tokens.value_or(0); tokens > 1) {
      record.tpot_us = (total - *ttft_).count() / (tokens - 1);
    }
  }
  if (resemblance_) {
    explainMiss(provenance_, *resemblance_, route_->prewarm.min_prefix_tokens, record);
  }
  settle(record, outcome.mayHaveWorked());
  services_.journal.append(record, reservation(), std::move(on_synced));
  account(record);
  if (trace_) {
    services_.spans.add(trace_->end(record, endOfAttempt()));
  }
}

void CallRecord::settle(journal::CallEnded& record, bool may_have_worked) {
  Amount cost = host_ != nullptr ? journal::chargeFor(record.cost, record.estimated_usage,
                                                      record.upstream_model, host_->settings)
                                 : Amount();
  if (estimate_) {
    // The estimate stands for work whose usage is not known, such as a background response.
    const bool is_unknown = cost == Amount() && record.cost.usage.input_tokens.value_or(0) == 0;
    cost = is_unknown && may_have_worked ? estimate_->expected : cost;
    tenant_->account->settle(*estimate_, cost, phase_began_);
    record.charge = {estimate_->day, cost - estimate_->expected};
  }
  if (tenant_->hasKey()) {
    tenant_->account->counters.addCall(record, cost.usd_nanos);
  }
  if (route_ != nullptr) {
    snapshot_.traitsOf(*route_).counters->addCall(record, cost.usd_nanos);
  }
}

void CallRecord::account(const journal::CallEnded& record) {
  if (host_ == nullptr) {
    return;
  }
  services_.expenses.addCall(record, host_->settings);
  const journal::Usage& usage = record.promptUsage();
  if (led_as_ != 0) {
    services_.onWarmerEnded(led_as_, usage);
  }
  if (!held_) {
    return;
  }
  HeldCall held = held_->endpoint == record.endpoint
                      ? std::move(*held_)
                      : HeldCall{.endpoint = std::string(record.endpoint), .has_doubts = true};
  held.client_rid = record.began.ids.client_rid;
  held.rid = rid_;
  held.arrival_ts_us = arrival_ts_us_;
  held.model = model_;
  held.key = key();
  held.variant = route_->variantName();
  held.session = session_;
  held.subject = subject_;
  held.tariff = journal::tariffsAt(host_->settings)(record.upstream_model);
  held.cached_tokens = implied_miss_ ? 0 : usage.cache_read_tokens;
  // What llama-server would have kept in its other slots, and in memory, cannot be known.
  held.has_doubts = held.has_doubts || rewrite_.profile().has_slots;
  services_.savings.onCallEnded(std::move(held));
}

void CallRecord::withholdEnding() {
  services_.journal.append(journal::EndingWithheld{ids()});
}

} // namespace warmgate::gateway
