#pragma once

#include <array>
#include <compare>
#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

namespace warmgate::router {

struct Hash {
  uint64_t low = 0;
  uint64_t high = 0;

  auto operator<=>(const Hash&) const = default;
  std::string hex() const;
};

// Keyed, so that a hash in the journal does not confirm a guessed prompt.
class Hasher {
public:
  explicit Hasher(std::string_view seed);

  Hash of(std::string_view bytes) const;
  // Stands for `previous` followed by `next`, which is of the kind `tag`.
  Hash chain(Hash previous, Hash next, uint64_t tag = 0) const;

private:
  alignas(64) std::array<unsigned char, 192> secret_{};
};

// A much faster `chain` for long sequences of keyed hashes. It is invertible, so its result must go
// through a Hasher before it is shown.
inline Hash extend(Hash previous, Hash next, uint64_t tag = 0) {
  const auto scramble = [](uint64_t word) {
    constexpr uint64_t kOdd = 0x9E3779B97F4A7C15;
    word *= kOdd;
    return word ^ (word >> 32U);
  };
  return {scramble(previous.low + tag) + next.low, scramble(previous.high + tag) + next.high};
}

// An unkeyed hash, for choices on which gateways should agree. It is never logged or stored.
uint64_t openHash(std::string_view bytes, uint64_t seed = 0);

} // namespace warmgate::router

template <>
struct std::hash<warmgate::router::Hash> {
  size_t operator()(const warmgate::router::Hash& value) const noexcept { return value.low; }
};
