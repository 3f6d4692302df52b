#pragma once

#include "gateway/host/host.h"
#include "gateway/http/client/fetch.h"
#include "gateway/http/client/pool.h"

namespace warmgate::gateway {

// One loop's connection pool for one endpoint.
struct Upstream {
  Upstream(net::EventLoop& loop, const Host& host);

  // A request of Warmgate's own, with the endpoint's key if it has one.
  http::Request get(std::string target) const;
  http::Request post(std::string target, std::string json) const;
  // Adds the endpoint's key, its own headers and its rank.
  void addOwnHeaders(http::Headers& headers, config::ApiFamily family) const;

  const router::EndpointId id;
  const config::Endpoint settings;
  const std::shared_ptr<HostStatus> status;
  http::Pool pool;
};

router::UpstreamError errorOf(const http::Failure& failure);
// For a response that is an error, or turns out to hold one. Only a 503 needs its `body`.
router::UpstreamError errorOf(const http::ResponseHead& head, std::string_view body,
                              const config::Endpoint& endpoint);

// Parses a complete response, whether or not it is a stream.
router::Reply replyIn(router::Api api, const http::Response& response);

} // namespace warmgate::gateway
