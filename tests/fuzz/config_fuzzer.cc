// Any text gives a config whose routes are sound, or problems that are safe to print.
#include <algorithm>

#include "config/load.h"
#include "tests/fuzz/fuzzing.h"

namespace warmgate::fuzz {

void testOne(std::string_view input) {
  // The proxy's settings are parsed too, so the input's last line stands for them.
  const std::string last_line(input.substr(input.rfind('\n') + 1));
  const auto environment = [&last_line](const std::string& name) -> std::optional<std::string> {
    if (name == "HOSTED_KEY" || name == "HTTPS_PROXY") {
      return name == "HOSTED_KEY" ? "hush" : last_line.substr(last_line.rfind(' ') + 1);
    }
    return name == "NO_PROXY" ? std::optional(last_line) : std::nullopt;
  };
  const auto loaded = config::loadText(input, "/nonexistent/c.yaml", environment);
  if (!loaded) {
    require(!loaded.error().empty(), "a refusal has a cause");
    for (const config::Problem& problem : loaded.error()) {
      require(
          std::ranges::none_of(problem.text, [](unsigned char c) { return c < ' ' || c == 127; }),
          "a problem holds no control character");
    }
    return;
  }
  require(!loaded->routes.empty(), "a config has a route");
  for (const config::Route& route : loaded->routes) {
    require(!route.endpoints.empty() &&
                std::ranges::max(route.allEndpoints()) < loaded->endpoints.size(),
            "a route names endpoints that exist");
  }
  std::ignore = config::warnings(*loaded);
}

} // namespace warmgate::fuzz
