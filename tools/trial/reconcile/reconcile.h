#pragma once

#include <filesystem>
#include <vector>

#include "config/base/result.h"
#include "tools/trial/reconcile/report.h"

namespace warmgate::trial {

// Lays a trial's folder beside the journals of the gateways that served it. It fails only if one of
// them cannot be read.
Result<Reconciliation> reconcile(const std::filesystem::path& folder,
                                 const std::vector<std::filesystem::path>& journals);

// Call it first: whether each is a journal, and none is given twice.
Result<void> checkJournals(const std::vector<std::filesystem::path>& journals);

} // namespace warmgate::trial
