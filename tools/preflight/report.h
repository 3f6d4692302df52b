#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "config/base/json.h"

namespace warmgate::preflight {

enum class Status : uint8_t { Passed, Warning, Failed, Skipped };

struct Check {
  std::string_view name;
  Status status = Status::Passed;
  std::string detail;
  std::string advice; // What to change. Only a pass has none.
  std::string model;  // Empty if it concerns the whole endpoint.
};

struct EndpointReport {
  std::string name;
  std::string url;
  std::vector<Check> checks;
};

struct Report {
  std::string config_digest; // Empty if there was no file.
  std::vector<EndpointReport> endpoints;
  bool interrupted = false;

  size_t count(Status status) const;
  bool passed() const { return !interrupted && count(Status::Failed) == 0; }
  Json json() const;
  std::string text() const;
};

} // namespace warmgate::preflight
