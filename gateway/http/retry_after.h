#pragma once

#include <ctime>
#include <optional>

#include "config/base/units.h"
#include "gateway/http/headers.h"

namespace warmgate::http {

// The pause that a response asks for, in `retry-after-ms` or `retry-after`, up to a day.
std::optional<Duration> retryAfter(const Headers& headers, std::time_t now);

} // namespace warmgate::http
