#pragma once

#include <filesystem>
#include <string>
#include <string_view>

#include "config/base/result.h"
#include "journal/audit/verify/verification.h"

namespace warmgate::journal {

// Reads a hash as people paste it.
Result<std::string> parseHead(std::string_view text);

// Checks the chain, and what the records say of each other. If `head` is given, some line must have
// that hash. Fails only if there is no journal, or it cannot be read.
Result<Verification> verify(const std::filesystem::path& dir, std::string_view head = {});

} // namespace warmgate::journal
