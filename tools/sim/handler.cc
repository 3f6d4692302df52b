#include "tools/sim/handler.h"

#include <ctime>
#include <utility>

#include <fmt/core.h>

#include "config/text.h"
#include "tools/sim/metrics.h"

namespace warmgate::sim {
namespace {

constexpr size_t kMaxBodyBytes = 64 * kMiB;
constexpr std::string_view kJson = "application/json";

} // namespace

void Handler::onHead(http::RequestHead head) {
  head_ = std::move(head);
  const auto given_id = head_.headers.find("x-request-id");
  request_id_ =
      given_id ? config::printable(*given_id) : fmt::format("sim-{}", ++service_.ids_issued);
  response_headers_.add("x-request-id", request_id_);
  if (head_.body_length.value_or(0) > kMaxBodyBytes) {
    refuseLargeBody();
  }
}

void Handler::onBody(std::string_view bytes) {
  if (body_.size() + bytes.size() > kMaxBodyBytes) {
    refuseLargeBody();
  } else {
    body_.append(bytes);
  }
}

void Handler::onEnd() {
  const std::string_view path = head_.path();
  if (path == "/v1/chat/completions" || path == "/v1/completions") {
    if (requireMethod("POST")) {
      complete(path == "/v1/completions" ? Api::Completions : Api::Chat);
    }
  } else if (path == "/v1/models") {
    if (requireMethod("GET")) {
      respond(200, kJson, modelsBody(service_.options.model, std::time(nullptr)));
    }
  } else if (path == "/metrics") {
    if (requireMethod("GET")) {
      respond(200, "text/plain; version=0.0.4", metricsText(service_.engine.counters()));
    }
  } else if (path == "/health") {
    if (requireMethod("GET")) {
      respond(200, "text/plain", "ok\n");
    }
  } else {
    refuse({404, "nothing is served at " + config::quote(path)});
  }
}

void Handler::onRejected(const http::ProtocolError& error) {
  refuse({error.status, error.cause});
}

void Handler::onWritable() {
  if (generation_) {
    generation_->pump();
  }
}

void Handler::onInterrupted(http::Interruption /*cause*/) {
  if (generation_) {
    generation_->onClientLeft();
  }
}

bool Handler::requireMethod(std::string_view method) {
  if (head_.method == method || (head_.method == "HEAD" && method == "GET")) {
    return true;
  }
  response_headers_.add("allow", method);
  refuse({405, fmt::format("{} takes {}", head_.path(), method)});
  return false;
}

void Handler::complete(Api api) {
  auto request = readOpenAiRequest(api, body_, service_.options);
  std::string().swap(body_);
  if (!request) {
    refuse(request.error());
    return;
  }
  const auto fault = pickFault();
  if (!fault) {
    refuse({400, "x-sim-fault: " + fault.error()});
    return;
  }
  if (fault->kind == Fault::Kind::Status) {
    refuse({fault->status, "a simulated refusal"});
    return;
  }
  OpenAiReply reply(*request, service_.options.model, request_id_, std::time(nullptr));
  generation_.emplace(service_.engine, stream_, std::move(reply), response_headers_, *fault);
  if (!generation_->start(std::move(request->job), request->stream)) {
    refuse({503, "the engine's queue is full"});
  }
}

Result<Fault> Handler::pickFault() {
  const auto asked = head_.headers.find("x-sim-fault");
  return asked ? parseFault(*asked) : service_.faults.next();
}

void Handler::refuseLargeBody() {
  refuse({413, "the body exceeds " + describeSize(kMaxBodyBytes)});
}

void Handler::refuse(const ApiError& error) {
  if (error.status == 429 || error.status == 503) {
    response_headers_.add("retry-after", "1");
  }
  respond(error.status, kJson, errorBody(error));
}

void Handler::respond(int status, std::string_view content_type, std::string_view body) {
  response_headers_.add("content-type", content_type);
  stream_.respond(status, response_headers_, body);
}

} // namespace warmgate::sim
