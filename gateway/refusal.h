#pragma once

#include <string>

#include "config/base/units.h"
#include "journal/codes.h"

namespace warmgate::gateway {

// Why Warmgate turns a request away, as its sender is told.
struct Refusal {
  static Refusal of(journal::Code code) { return {code, std::string(info(code).meaning)}; }

  journal::Code code;
  std::string message;
  Duration retry_after{}; // If it is known.
  int status = 0;         // If it is not the code's usual one.
};

} // namespace warmgate::gateway
