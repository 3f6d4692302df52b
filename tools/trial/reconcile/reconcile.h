#pragma once

#include <filesystem>
#include <vector>

#include "config/base/result.h"
#include "tools/trial/reconcile/report.h"

namespace warmgate::trial {

// Checks a trial's folder against the journals of the gateways that served it. It fails only if one
// of them cannot be read.
Result<Reconciliation> reconcile(const std::filesystem::path& folder,
                                 const std::vector<std::filesystem::path>& journals);

// Checks that each folder is a journal, and that none is given twice. Call it first.
Result<void> checkJournals(const std::vector<std::filesystem::path>& journals);

} // namespace warmgate::trial
