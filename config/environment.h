#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>

namespace warmgate::config {

// The value of an environment variable, if it is set.
using Environment = std::function<std::optional<std::string>(const std::string& name)>;

std::optional<std::string> processEnvironment(const std::string& name);

// What this process lacks, and another with the same config may have.
enum class Lack : uint8_t { Nothing, Variable, File };

// Why a secret cannot be had.
struct BadSecret {
  std::string cause;
  Lack lack = Lack::Nothing;
};

} // namespace warmgate::config
