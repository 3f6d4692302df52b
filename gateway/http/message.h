#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "config/base/units.h"
#include "gateway/http/headers.h"

namespace warmgate::http {

constexpr size_t kUsualHeadBytes = 64 * kKiB;
constexpr size_t kMaxHeaderFields = 256;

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

// Why a message is not taken: it is not HTTP (400), is too slow (408) or too large (431), or finds
// no room (503).
struct ProtocolError {
  int status = 400;
  std::string cause;
  Headers headers; // Those that could be read, if any.

  static ProtocolError headTooLarge(size_t max_bytes) {
    return {431, "the headers exceed " + describeSize(max_bytes) + " or " +
                     std::to_string(kMaxHeaderFields) + " fields"};
  }
};

} // namespace warmgate::http
