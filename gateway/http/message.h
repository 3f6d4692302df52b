#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "gateway/http/headers.h"

namespace warmgate::http {

struct RequestHead {
  std::string method;
  std::string target; // The path and the query.
  Headers headers;
  std::optional<uint64_t> body_length; // Absent if the body comes in chunks.

  std::string_view path() const { return std::string_view(target).substr(0, target.find('?')); }
};

struct ResponseHead {
  int status = 0;
  Headers headers;
  std::optional<uint64_t> body_length; // Absent if not known beforehand.

  bool succeeded() const { return status >= 200 && status < 300; }
};

// Why bytes are not an HTTP message.
struct ProtocolError {
  int status = 400;
  std::string cause;
};

} // namespace warmgate::http
