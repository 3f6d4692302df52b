#pragma once

#include <cstdint>

namespace warmgate::gateway {

// From now on a thread of its own writes the log, so that a slow reader holds up no call. If that
// falls too far behind, the oldest lines are dropped. The rest are written as the process exits.
void queueLog();
uint64_t droppedLogLines();

} // namespace warmgate::gateway
