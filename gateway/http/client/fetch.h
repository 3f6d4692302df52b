#pragma once

#include <functional>
#include <optional>
#include <string>

#include "config/base/result.h"
#include "config/base/units.h"
#include "gateway/http/client/exchange.h"

namespace warmgate::http {

struct Response {
  ResponseHead head;
  std::string body;
};

// An exchange whose whole response is wanted at once. `done` may destroy it.
class Fetch final : private ResponseHandler {
public:
  using Done = std::function<void(Result<Response, Failure>)>;

  // A longer response is a failure.
  static constexpr size_t kMaxBodyBytes = 8 * kMiB;

  Fetch(Pool& pool, Request request, Done done);

  bool isBeingMade() const { return exchange_ && exchange_->isBeingMade(); }

private:
  void onResponseHead(ResponseHead head) override;
  void onResponseBody(std::string_view bytes) override;
  void onResponseEnd() override;
  void onFailure(const Failure& failure) override;
  void complete(Result<Response, Failure> result);

  Done done_;
  Response response_;
  std::optional<Exchange> exchange_;
};

} // namespace warmgate::http
