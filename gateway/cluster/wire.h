#pragma once

#include <bit>
#include <cstdint>
#include <cstring>
#include <string>
#include <string_view>

#include "router/hash.h"

namespace warmgate::gateway {

static_assert(std::endian::native == std::endian::little);

// Numbers are LEB128 varints.
class WireWriter {
public:
  void number(uint64_t value) {
    for (; value >= 0x80; value >>= 7) {
      bytes_ += static_cast<char>(value | 0x80);
    }
    bytes_ += static_cast<char>(value);
  }
  void flag(bool value) { number(value ? 1 : 0); }
  // ZigZag, so that a small negative number is short too.
  void integer(int64_t value) {
    number(static_cast<uint64_t>(value) << 1 ^ static_cast<uint64_t>(value >> 63));
  }
  void hash(const router::Hash& value) {
    bytes_.append(reinterpret_cast<const char*>(&value), sizeof value);
  }
  void text(std::string_view value) {
    number(value.size());
    bytes_ += value;
  }
  std::string take() { return std::move(bytes_); }

private:
  std::string bytes_;
};

// After malformed input, every read returns zero and `good` is false.
class WireReader {
public:
  explicit WireReader(std::string_view bytes) : rest_(bytes) {}

  uint64_t number(uint64_t most = UINT64_MAX) {
    uint64_t value = 0;
    for (int shift = 0; shift < 64 && !rest_.empty(); shift += 7) {
      const auto byte = static_cast<unsigned char>(take(1).front());
      value |= uint64_t{byte & 0x7fU} << shift;
      if (byte < 0x80) {
        return expect(value <= most) ? value : 0;
      }
    }
    expect(false);
    return 0;
  }
  bool flag() { return number(1) == 1; }
  template <typename Enum>
  Enum upTo(Enum last) {
    return static_cast<Enum>(number(static_cast<uint64_t>(last)));
  }
  int64_t integer() {
    const uint64_t value = number();
    return static_cast<int64_t>(value >> 1 ^ -(value & 1));
  }
  std::string text() { return std::string(take(count())); }
  // Reads a count of items. Each takes at least a byte, which bounds the count.
  size_t count() { return number(rest_.size()); }
  router::Hash hash() {
    router::Hash value;
    if (const std::string_view bytes = take(sizeof value); !bytes.empty()) {
      std::memcpy(&value, bytes.data(), sizeof value);
    }
    return value;
  }
  std::string_view take(size_t size) {
    const std::string_view bytes = expect(size <= rest_.size()) ? rest_.substr(0, size) : "";
    rest_.remove_prefix(bytes.size());
    return bytes;
  }
  bool expect(bool holds) {
    good_ = good_ && holds;
    rest_ = good_ ? rest_ : "";
    return good_;
  }
  bool isAtEnd() const { return rest_.empty(); }
  bool good() const { return good_; }

private:
  std::string_view rest_;
  bool good_ = true;
};

} // namespace warmgate::gateway
