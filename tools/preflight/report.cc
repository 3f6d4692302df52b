#include "tools/preflight/report.h"

#include <algorithm>
#include <array>

#include <fmt/core.h>

#include "config/base/json_build.h"
#include "config/base/text.h"
#include "config/version.h"

namespace warmgate::preflight {
namespace {

std::string_view nameOf(Status status) {
  constexpr std::array<std::string_view, 4> kNames = {"passed", "warning", "failed", "skipped"};
  return kNames[static_cast<size_t>(status)];
}

Json textOrNull(std::string_view text) {
  return text.empty() ? Json() : toJson(text);
}

Json jsonOf(const Check& check) {
  return jsonObject({{"check", check.name},
                     {"model", textOrNull(check.model)},
                     {"status", nameOf(check.status)},
                     {"detail", check.detail},
                     {"advice", textOrNull(check.advice)}});
}

std::string firstFailure(const Report& report) {
  for (const EndpointReport& endpoint : report.endpoints) {
    const auto check = std::ranges::find(endpoint.checks, Status::Failed, &Check::status);
    if (check != endpoint.checks.end()) {
      return fmt::format("{}, {}: {}. {}", endpoint.name, check->name, check->detail,
                         check->advice);
    }
  }
  return report.interrupted ? "it was interrupted" : "";
}

} // namespace

size_t Report::count(Status status) const {
  size_t total = 0;
  for (const EndpointReport& endpoint : endpoints) {
    total += std::ranges::count(endpoint.checks, status, &Check::status);
  }
  return total;
}

Json Report::json() const {
  return jsonObject({{"passed", passed()},
                     {"failed", count(Status::Failed)},
                     {"warnings", count(Status::Warning)},
                     {"skipped", count(Status::Skipped)},
                     {"first_failure", textOrNull(firstFailure(*this))},
                     {"revision", revision()},
                     {"config_digest", textOrNull(config_digest)},
                     {"endpoints", jsonList(endpoints, [](const EndpointReport& endpoint) {
                        return jsonObject({{"name", endpoint.name},
                                           {"url", endpoint.url},
                                           {"checks", jsonList(endpoint.checks, jsonOf)}});
                      })}});
}

std::string Report::text() const {
  std::string text;
  for (const EndpointReport& endpoint : endpoints) {
    text += fmt::format("{} ({})\n", endpoint.name, endpoint.url);
    for (const Check& check : endpoint.checks) {
      text += fmt::format("  {:<9}{:<15}{}\n", nameOf(check.status), check.name,
                          config::printable(check.detail));
      if (!check.advice.empty()) {
        text += fmt::format("{:26}{}\n", "", config::printable(check.advice));
      }
    }
  }
  return text + fmt::format("{}: {} passed, {} with a warning, {} failed, {} skipped\n",
                            interrupted ? "Interrupted"
                            : passed()  ? "Passed"
                                        : "Failed",
                            count(Status::Passed), count(Status::Warning), count(Status::Failed),
                            count(Status::Skipped));
}

} // namespace warmgate::preflight
