#pragma once

#include <functional>
#include <optional>
#include <string>

namespace warmgate::config {

// The value of an environment variable, if it is set.
using Environment = std::function<std::optional<std::string>(const std::string& name)>;

std::optional<std::string> processEnvironment(const std::string& name);

// Why a secret cannot be taken from the environment.
struct BadSecret {
  std::string cause;
  bool is_unset = false;
};

} // namespace warmgate::config
