#pragma once

#include <filesystem>
#include <string>

namespace warmgate::cli {

// `warmgate journal show`. Returns the exit status, which is a failure if no call has the id.
int runJournalShow(const std::filesystem::path& dir, const std::string& id, bool json);

// `warmgate journal verify`. Returns the exit status, which is a failure if the chain is broken.
int runJournalVerify(const std::filesystem::path& dir, bool json);

} // namespace warmgate::cli
