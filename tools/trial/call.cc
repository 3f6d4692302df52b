#include "tools/trial/call.h"

#include <utility>

#include "config/base/text.h"
#include "gateway/net/clock.h"
#include "tools/trial/chunk.h"

namespace warmgate::trial {
namespace {

constexpr int kOk = 200;

} // namespace

Call::Call(const Context& context, Remote& server, Offer offer, Record record)
    : context_(context), record_(std::move(record)),
      check_(context.options.accounting, offer.output_tokens, context.options.caller.api_key),
      deadline_(context.loop, [this](short) {
        end(Outcome::Timeout, "no end in " + describeDuration(context_.options.caller.timeout));
      }) {
  deadline_.runAfter(context.options.caller.timeout);
  http::ResponseHandler& handler = *this;
  exchange_.emplace(server.pool,
                    context.requests.make(server.url, std::move(offer), record_.client_rid),
                    handler);
}

void Call::onResponseHead(http::ResponseHead head) {
  record_.status = head.status;
}

void Call::onResponseBody(std::string_view bytes) {
  if (record_.status != kOk) {
    error_body_ += bytes.substr(0, kMaxErrorBytes + context_.options.caller.api_key.size() -
                                       error_body_.size());
    return;
  }
  const MonoTime now = net::now();
  events_.feed(bytes);
  for (http::SseReader::Event event; events_.next(event);) {
    check_.observe(event.data, now);
  }
}

void Call::onResponseEnd() {
  if (record_.status != kOk) {
    end(Outcome::HttpError, excerptOf(error_body_, context_.options.caller.api_key));
  } else if (auto fault = check_.fault()) {
    end(Outcome::InvalidStream, std::move(*fault));
  } else {
    end(Outcome::Completed, {});
  }
}

void Call::onFailure(const http::Failure& failure) {
  const bool timed_out = failure.kind == http::Failure::Kind::TimedOut;
  end(timed_out ? Outcome::Timeout : Outcome::TransportError, config::printable(failure.cause));
}

void Call::end(Outcome outcome, std::string detail) {
  exchange_.reset();
  deadline_.cancel();
  record_.end = net::now() - context_.start;
  record_.outcome = outcome;
  record_.detail = std::move(detail);
  record_.usage = check_.usage();
  record_.output_events = check_.outputEvents();
  if (const auto first_token = check_.firstToken()) {
    record_.ttft = *first_token - context_.start - record_.actual_start;
  }
  record_.tpot_s = check_.secondsPerToken();
  context_.on_end(*this, record_);
}

} // namespace warmgate::trial
