#pragma once

#include <string>
#include <utility>

#include <tl/expected.hpp>

namespace warmgate {

// A value, or the reason why there is none. By default the reason is a message for a person.
template <typename T, typename E = std::string>
using Result = tl::expected<T, E>;

template <typename E>
tl::unexpected<E> fail(E error) {
  return tl::unexpected<E>(std::move(error));
}

inline tl::unexpected<std::string> fail(const char* message) {
  return tl::unexpected<std::string>(message);
}

} // namespace warmgate
