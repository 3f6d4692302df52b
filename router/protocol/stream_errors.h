#pragma once

#include <optional>
#include <string>

#include "router/protocol/endpoint_error.h"

namespace warmgate::router {

// Makes an endpoint's stream fail in a way that the clients of its API act on.
class StreamErrors {
public:
  explicit StreamErrors(Api api) : api_(api) {}

  // For each event from the first error on: what the client gets in its place.
  std::string relay(std::string_view raw, std::string_view data, size_t events_before);
  // What is still owed to the client when the stream ends.
  std::string end(size_t events_before) const;

private:
  const Api api_;
  std::optional<EndpointError> last_;
  bool has_failed_event_ = false;
};

} // namespace warmgate::router
