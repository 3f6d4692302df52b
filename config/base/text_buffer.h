#pragma once

#include <algorithm>
#include <cstring>
#include <memory>
#include <string_view>

namespace warmgate {

// A buffer for building text from many short parts. std::string makes a library call for each
// append; here, appending a literal compiles to one or two stores.
class TextBuffer {
public:
  TextBuffer() = default;
  TextBuffer(const TextBuffer&) = delete;
  TextBuffer& operator=(const TextBuffer&) = delete;

  template <typename... Parts>
  [[gnu::always_inline]] void append(const Parts&... parts) {
    char* out = extend((std::string_view(parts).size() + ...));
    ((out = copy(parts, out)), ...);
  }

  // Grows the text by `bytes`, and returns the new part for the caller to fill.
  char* extend(size_t bytes) {
    if (capacity_ - size_ < bytes) {
      grow(size_ + bytes);
    }
    size_ += bytes;
    return bytes_.get() + size_ - bytes;
  }

  void truncate(size_t size) { size_ = size; }
  void clear() { size_ = 0; }
  size_t size() const { return size_; }
  std::string_view view() const { return {bytes_.get(), size_}; }

private:
  using Bytes = char[]; // NOLINT(*-avoid-c-arrays): a vector would write to all of it first
  static constexpr size_t kFirstCapacity = 1000;

  [[gnu::always_inline]] static char* copy(std::string_view part, char* out) {
    if (!part.empty()) {
      std::memcpy(out, part.data(), part.size());
    }
    return out + part.size();
  }

  [[gnu::noinline]] void grow(size_t needed) {
    const size_t capacity = std::max({needed, 2 * capacity_, kFirstCapacity});
    auto larger = std::make_unique_for_overwrite<Bytes>(capacity);
    copy(view(), larger.get());
    bytes_ = std::move(larger);
    capacity_ = capacity;
  }

  std::unique_ptr<Bytes> bytes_;
  size_t size_ = 0;
  size_t capacity_ = 0;
};

} // namespace warmgate
