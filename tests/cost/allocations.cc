#include "tests/cost/allocations.h"

#include <cstdlib>
#include <new>

namespace {

thread_local warmgate::test::Allocations so_far;

void* allocate(size_t bytes) noexcept {
  ++so_far.count;
  so_far.bytes += bytes;
  return std::malloc(bytes);
}

} // namespace

warmgate::test::Allocations warmgate::test::allocationsOf(const std::function<void()>& work) {
  const Allocations before = so_far;
  work();
  return {so_far.count - before.count, so_far.bytes - before.bytes};
}

// A sanitizer has its own version of each, so all must be replaced.
void* operator new(size_t bytes) {
  void* memory = allocate(bytes);
  return memory != nullptr ? memory : throw std::bad_alloc();
}
void* operator new[](size_t bytes) {
  return operator new(bytes);
}
void* operator new(size_t bytes, const std::nothrow_t& /*tag*/) noexcept {
  return allocate(bytes);
}
void* operator new[](size_t bytes, const std::nothrow_t& /*tag*/) noexcept {
  return allocate(bytes);
}
void operator delete(void* memory) noexcept {
  std::free(memory);
}
void operator delete[](void* memory) noexcept {
  std::free(memory);
}
void operator delete(void* memory, size_t /*bytes*/) noexcept {
  std::free(memory);
}
void operator delete[](void* memory, size_t /*bytes*/) noexcept {
  std::free(memory);
}
