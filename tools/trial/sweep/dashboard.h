#pragma once

#include <cstdint>

#include "config/base/json.h"
#include "tools/trial/session.h"

namespace warmgate::trial {

// Asks Prometheus for the series that an operator watches. Each of the result's `panels` has a
// `title`, a `query`, and Prometheus's own `series`.
Result<Json> fetchDashboard(Session& session, Remote& prometheus, int64_t from_us, int64_t to_us);

} // namespace warmgate::trial
