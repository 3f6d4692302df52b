#include "router/hash.h"

#include <fmt/core.h>

#define XXH_STATIC_LINKING_ONLY
#include <xxhash.h>
#if defined(__x86_64__) && __has_include(<xxh_x86dispatch.h>)
#include <xxh_x86dispatch.h> // Picks the widest vectors at run time.
#endif

namespace warmgate::router {

std::string Hash::hex() const {
  return fmt::format("{:016x}{:016x}", high, low);
}

Hasher::Hasher(std::string_view seed) {
  XXH3_generateSecret(secret_.data(), secret_.size(), seed.data(), seed.size());
}

Hash Hasher::of(std::string_view bytes) const {
  const XXH128_hash_t hash =
      XXH3_128bits_withSecret(bytes.data(), bytes.size(), secret_.data(), secret_.size());
  return {hash.low64, hash.high64};
}

Hash Hasher::chain(Hash previous, Hash next, uint64_t tag) const {
  const std::array<uint64_t, 4> words{previous.low, previous.high, next.low + tag, next.high};
  return of({reinterpret_cast<const char*>(words.data()), sizeof words});
}

uint64_t openHash(std::string_view bytes, uint64_t seed) {
  return XXH3_64bits_withSeed(bytes.data(), bytes.size(), seed);
}

} // namespace warmgate::router
