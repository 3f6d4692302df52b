#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "router/protocol/api.h"

namespace warmgate::router {

// An endpoint's error, in whichever of the usual shapes, and the forms that clients act on.
struct EndpointError {
  // From a body, or the data of an event. `status` is 200 for an event.
  static EndpointError parse(int status, std::string_view json);

  // The stream's last events.
  std::string asEvents(Api api, size_t events_before) const;
  // If the prompt has overflowed the context, and a client of this API would not see that from the
  // error as it is, the body from which it would.
  std::optional<std::string> asOverflow(Api api) const;

  int status = 0;
  std::string message;
  std::string code;
};

} // namespace warmgate::router
