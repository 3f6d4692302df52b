#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace warmgate::http {

// Header fields in their order, names in lower case. They are kept in one buffer, already laid
// out as HTTP/1.1 lines.
class Headers {
public:
  struct Field {
    std::string_view name;
    std::string_view value;
  };

  // The value must hold no CR, LF or NUL.
  void add(std::string_view name, std::string_view value);
  // Quicker than `add`, for a field copied from other headers.
  void copy(const Headers& from, size_t index);
  // The first value under a lower-case name.
  std::optional<std::string_view> find(std::string_view name) const {
    return mayHave(name) ? search(name) : std::nullopt;
  }
  // Whether a field under this name lists `token`, in any case.
  bool lists(std::string_view name, std::string_view token) const;

  size_t size() const { return places_.size(); }
  Field operator[](size_t index) const {
    const Place& place = places_[index];
    const char* name = buffer_.data() + place.start;
    return {{name, place.name_length},
            {name + place.name_length + kSeparator.size(), place.value_length}};
  }
  // "name: value\r\n" for each field.
  std::string_view lines() const { return {buffer_.data(), used()}; }

private:
  struct Place {
    uint32_t start;
    uint32_t name_length;
    uint32_t value_length;

    size_t end() const {
      return start + name_length + kSeparator.size() + value_length + kLineEnd.size();
    }
  };

  static constexpr std::string_view kSeparator = ": ";
  static constexpr std::string_view kLineEnd = "\r\n";

  // Most names that are looked for are absent, and this tells so without a search.
  static uint64_t bitOf(std::string_view name) {
    return uint64_t{1} << ((name.empty() ? 0 : 5 * name.size() + (name.back() | ' ')) % 64);
  }
  bool mayHave(std::string_view name) const { return (name_bits_ & bitOf(name)) != 0; }
  std::optional<std::string_view> search(std::string_view name) const;
  size_t used() const { return places_.empty() ? 0 : places_.back().end(); }
  // Returns the space for the field's line.
  char* addPlace(Field field);

  std::string buffer_; // It is longer than what is used.
  std::vector<Place> places_;
  uint64_t name_bits_ = 0;
};

// The fields that a proxy passes on: without those that belong to one connection or to its
// framing, and without those that `drop` picks.
Headers endToEnd(const Headers& headers, const std::function<bool(std::string_view name)>& drop);

bool isEventStream(const Headers& headers);

bool equalsIgnoringCase(std::string_view left, std::string_view right);

} // namespace warmgate::http
