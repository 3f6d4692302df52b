#pragma once

#include <variant>

namespace warmgate {

template <typename... Handlers>
struct Overloaded : Handlers... {
  using Handlers::operator()...;
};

// Calls the handler that takes the variant's present alternative.
template <typename Variant, typename... Handlers>
decltype(auto) match(Variant&& variant, Handlers... handlers) {
  return std::visit(Overloaded<Handlers...>{handlers...}, std::forward<Variant>(variant));
}

} // namespace warmgate
