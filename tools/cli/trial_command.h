#pragma once

#include "tools/trial/options.h"

namespace warmgate::cli {

// `warmgate trial run`. Returns the exit status, which is a failure unless every offer was sent
// and every measured call completed.
int runTrial(const trial::Options& options, bool json);

} // namespace warmgate::cli
