#include "tools/trial/plan.h"

#include <bit>
#include <cstring>

#include "tools/trial/random.h"
#include "tools/trial/workload.h"

namespace warmgate::trial {
namespace {

static_assert(std::endian::native == std::endian::little);

// Two words, each of three letters from a to p.
uint64_t twoTokens(uint64_t bits) {
  return (bits & 0x000f0f0f000f0f0f) + 0x2061616120616161;
}

} // namespace

std::string writePrompt(const std::vector<Passage>& passages) {
  size_t bytes = 0;
  for (const Passage& passage : passages) {
    bytes += passage.tokens * kBytesPerToken;
  }
  // A passage of an odd length writes one token too many, which the next one overwrites.
  std::string text(bytes + kBytesPerToken, ' ');
  char* start = text.data();
  for (const Passage& passage : passages) {
    Random random(passage.id);
    char* const end = start + passage.tokens * kBytesPerToken;
    for (char* out = start; out < end; out += sizeof(uint64_t)) {
      const uint64_t words = twoTokens(random.next());
      std::memcpy(out, &words, sizeof(words));
    }
    start = end;
  }
  text.resize(bytes);
  return text;
}

} // namespace warmgate::trial
