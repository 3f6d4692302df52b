#pragma once

#include <functional>
#include <string_view>

#include "config/base/result.h"
#include "tools/trial/options.h"
#include "tools/trial/session.h"
#include "tools/trial/summary.h"

namespace warmgate::trial {

// Takes a line for the person who waits.
using Progress = std::function<void(std::string_view)>;

// Plays the workload until its end or a signal, and writes its files in `options.out`, which must
// be an empty folder.
Result<Summary> run(Session& session, const Options& options, Workload& workload,
                    const Progress& progress);

} // namespace warmgate::trial
