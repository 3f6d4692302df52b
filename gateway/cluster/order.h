#pragma once

#include <memory>
#include <string>

#include "config/config.h"
#include "router/protocol/request.h"

namespace warmgate::gateway {

// What an operator has told one gateway, for all of them to do.
struct Order {
  enum class Kind : uint8_t { Drain, Resume, Role, Pin, Unpin };

  bool isAboutDrains() const { return kind == Kind::Drain || kind == Kind::Resume; }

  Kind kind = Kind::Drain;
  std::string target; // An endpoint's name, or for a pin, its key's.
  config::Role role = config::Role::Both;
  router::PrefixHint hint;
  std::shared_ptr<const std::string> body; // Of a pin. It travels apart from the order.
  int64_t at_us = 0;                       // Of two that conflict, the later one holds.
};

} // namespace warmgate::gateway
