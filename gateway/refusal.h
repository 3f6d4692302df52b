#pragma once

#include <string>

#include "journal/codes.h"

namespace warmgate::gateway {

// Why Warmgate turns a request away, as its sender is told.
struct Refusal {
  journal::Code code;
  std::string message;
};

} // namespace warmgate::gateway
