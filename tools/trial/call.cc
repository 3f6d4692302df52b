#include "tools/trial/call.h"

#include <memory>
#include <utility>

#include <rapidjson/stringbuffer.h>
#include <rapidjson/writer.h>

#include "config/text.h"
#include "gateway/net/clock.h"
#include "tools/trial/json_fields.h"

namespace warmgate::trial {
namespace {

constexpr int kOk = 200;
constexpr size_t kMaxErrorBytes = 300;

// The body up to the prompt's first letter.
std::string bodyStart(const Options& options, size_t output_tokens) {
  rapidjson::StringBuffer text;
  rapidjson::Writer<rapidjson::StringBuffer> json(text);
  json.StartObject();
  put(json, "model", options.model);
  put(json, "max_tokens", output_tokens);
  put(json, "ignore_eos", true);
  put(json, "stream", true);
  if (options.accounting == Accounting::Ids) {
    put(json, "return_token_ids", true);
  }
  return std::string(text.GetString()) + R"(,"stream_options":{"include_usage":true},"prompt":")";
}

http::Request requestFor(const Options& options, Offer offer, std::string_view id) {
  http::Request request{.target = options.url.apiTarget("/v1/completions")};
  request.headers.add("content-type", "application/json");
  request.headers.add("x-request-id", id);
  // The prompt needs no escapes, so it is sent from where it lies.
  auto parts = std::make_shared<const std::pair<std::string, std::string>>(
      bodyStart(options, offer.output_tokens), std::move(offer.prompt));
  request.body = {{parts->first, parts->second, R"("})"}, parts};
  return request;
}

} // namespace

Call::Call(const Context& context, Offer offer, Record record)
    : context_(context), record_(std::move(record)),
      check_(context.options.accounting, offer.output_tokens),
      deadline_(context.loop, [this](short) {
        end(Outcome::Timeout, "no end in " + describeDuration(context_.options.timeout));
      }) {
  deadline_.runAfter(context.options.timeout);
  http::ResponseHandler& handler = *this;
  exchange_.emplace(context.pool, requestFor(context.options, std::move(offer), record_.client_rid),
                    handler);
}

void Call::onResponseHead(http::ResponseHead head) {
  record_.status = head.status;
}

void Call::onResponseBody(std::string_view bytes) {
  if (record_.status != kOk) {
    error_body_ += bytes.substr(0, kMaxErrorBytes - error_body_.size());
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
    end(Outcome::HttpError, config::printable(error_body_));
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
  if (const auto first_token = check_.firstToken()) {
    record_.ttft = *first_token - context_.start - record_.actual_start;
  }
  record_.tpot_s = check_.secondsPerToken();
  context_.on_end(*this, record_);
}

} // namespace warmgate::trial
