#pragma once

#include <cstddef>
#include <functional>

namespace warmgate::test {

struct Allocations {
  size_t count = 0;
  size_t bytes = 0;
};

// What this thread takes with `new` during the work.
Allocations allocationsOf(const std::function<void()>& work);

} // namespace warmgate::test
