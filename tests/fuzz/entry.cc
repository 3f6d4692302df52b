#include "tests/fuzz/fuzzing.h"

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer chooses the name.
extern "C" int LLVMFuzzerTestOneInput(const uint8_t* bytes, size_t size) {
  warmgate::fuzz::testOne({reinterpret_cast<const char*>(bytes), size});
  return 0;
}
