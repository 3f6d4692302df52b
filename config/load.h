#pragma once

#include <filesystem>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "config/base/result.h"
#include "config/config.h"
#include "config/environment.h"

namespace warmgate::config {

// One reason why a file cannot be used.
struct Problem {
  std::string text; // "FILE:LINE:COL: cause", safe to print.
  size_t line = 0;  // From 1; 0 when the problem is with the whole file.
  size_t column = 0;
  Lack lack = Lack::Nothing;
};

// In the order of the file.
using Problems = std::vector<Problem>;

// Gives the config as it stands now.
using Loader = std::function<Result<Config, Problems>()>;

// With `Optional`, a file whose secrets this process lacks is read as far as it can be. The result
// is then good only for finding the gateway that has them.
enum class Secrets : uint8_t { Needed, Optional };

Result<Config, Problems> loadFile(const std::filesystem::path& file,
                                  Secrets secrets = Secrets::Needed);

// `file` is not read: it names the text in problems, and relative paths start at its folder.
Result<Config, Problems> loadText(std::string_view text, const std::filesystem::path& file,
                                  const Environment& environment,
                                  Secrets secrets = Secrets::Needed);

// One endpoint for each URL, named "host:port", and one route that sends every model to them all.
Result<Config> fromEndpointUrls(const std::vector<std::string>& urls);

// Fails if strangers could use the admin port or spend the endpoints' keys. Flags can move the
// ports, so call this after they have been applied.
Result<void> checkPortsAreGuarded(const Config& config);

// Settings that are valid, but defeat each other or are likely mistakes.
std::vector<std::string> warnings(const Config& config);

} // namespace warmgate::config
