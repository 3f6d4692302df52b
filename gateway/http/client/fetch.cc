#include "gateway/http/client/fetch.h"

namespace warmgate::http {

Fetch::Fetch(Pool& pool, Request request, Done done) : done_(std::move(done)) {
  ResponseHandler& handler = *this;
  exchange_.emplace(pool, std::move(request), handler);
}

void Fetch::onResponseHead(ResponseHead head) {
  response_.head = std::move(head);
}

void Fetch::onResponseBody(std::string_view bytes) {
  if (response_.body.size() + bytes.size() > kMaxBodyBytes) {
    onFailure({Failure::Kind::Truncated, "its response exceeds " + describeSize(kMaxBodyBytes)});
  } else {
    response_.body.append(bytes);
  }
}

void Fetch::onResponseEnd() {
  complete(std::move(response_));
}

void Fetch::onFailure(const Failure& failure) {
  complete(fail(failure));
}

void Fetch::complete(Result<Response, Failure> result) {
  exchange_.reset();
  const Done done = std::move(done_);
  done(std::move(result));
}

} // namespace warmgate::http
