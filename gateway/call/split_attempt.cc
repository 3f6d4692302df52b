// An attempt whose prefill and decode run on different endpoints.
#include <spdlog/spdlog.h>

#include "gateway/call/call.h"
#include "gateway/runtime/worker.h"

namespace warmgate::gateway {

using journal::Code;
using router::Leg;

void Call::beginSplit(const router::Decision& decision) {
  split_ = std::make_unique<Split>();
  split_->decision = decision;
  split_->attempt_id = record_.beginAttempt();
  split_->upstream = worker_.upstream(record_.host());
  record_.beginPrefill(decision.decoder.value_or(0));
  const Leg leg = Leg::first(record_.host().settings, decision.rewrite.engine,
                             services_.hasher.of(split_->attempt_id).low);
  http::Request request = request_->attemptRequest(*split_->upstream, record_.route(),
                                                   decision.rewrite, split_->attempt_id, &leg);
  record_.propagateTrace(request.headers, record_.host());
  split_->prefill.emplace(split_->upstream->pool, std::move(request),
                          [this](auto response) { onPrefillEnded(std::move(response)); });
  if (leg.kind == Leg::Kind::Bootstrap) {
    beginDecode(leg);
  }
}

void Call::beginDecode(const Leg& leg) {
  record_.beginDecode();
  beginAttempt(split_->decision, record_.decoder(), split_->attempt_id, &leg);
}

void Call::onPrefillEnded(Result<http::Response, http::Failure> response) {
  record_.endPrefill();
  router::Reply reply;
  router::Outcome outcome;
  std::string cause;
  if (response) {
    split_->upstream->status->noteHeard();
    reply = replyIn(api_, *response);
    outcome = {.reply = &reply, .fault = faultOf(response->head)};
    if (!response->head.succeeded() || reply.is_error) {
      outcome.reason = codeOfStatus(response->head.status);
      cause = response->head.succeeded() ? "an error in its answer"
                                         : fmt::format("status {}", response->head.status);
    }
  } else {
    const http::Failure& failure = response.error();
    outcome = {.reason = codeOf(failure),
               .fault = {.sent = failure.sent, .repeated = failure.repeated}};
    cause = failure.cause;
  }

  // A decoder that has answered has the KV, whatever became of the prefill's own reply.
  if (outcome.reason && !(attempt_ && attempt_->reply().has_begun)) {
    const bool might_pass = response ? response->head.succeeded() || isWorthRetrying(response->head)
                                     : outcome.reason != Code::MemoryPressure;
    if (!onLegFailed(*outcome.reason, cause, outcome.fault, might_pass)) {
      relayRefusal(*response);
    }
    return;
  }
  record_.notePrefillUsage(reply.cost.usage);
  services_.router->prefilled(record_.id(), split_->decision.generation, outcome);
  if (attempt_) {
    return;
  }
  const Leg leg = Leg::after(std::move(response->body));
  if (leg.params.empty() && worker_.mayLog(Code::KvTransferFailed)) {
    spdlog::warn(
        "endpoint {} gave no kv_transfer_params, so {} computes the prompt of call {} again; "
        "check its --kv-transfer-config",
        record_.endpoint(), record_.endpoint(true), record_.rid());
  }
  beginDecode(leg);
}

bool Call::onLegFailed(Code reason, std::string_view cause, const router::Fault& fault,
                       bool might_pass) {
  split_->fault = fault;
  const bool is_refusal = reason == Code::UpstreamRejected && !record_.responded();

  if (might_pass && !record_.responded() && retry(reason, cause)) {
    return true;
  }
  if (is_refusal) {
    return false;
  }
  split_->fault->of_leg = reason;
  endInError(
      {reason == Code::MemoryPressure ? reason : Code::KvTransferFailed,
       fmt::format("the {} at endpoint {} failed: {}", fault.at_decoder ? "decode" : "prefill",
                   record_.endpoint(fault.at_decoder), cause)});
  return true;
}

void Call::relayRefusal(const http::Response& response) {
  http::Headers headers = headersToRelay(response.head.headers);
  record_.onResponseHead(response.head.headers);
  record_.respond(response.head.status, headers);
  client_.sendHead(response.head.status, headers, response.body.size());
  client_.sendData(response.body);
  onAttemptRelayed(Code::UpstreamRejected);
}

} // namespace warmgate::gateway
