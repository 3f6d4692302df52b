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
  // The first value under a lower-case name.
  std::optional<std::string_view> find(std::string_view name) const;
  // Whether a field under this name lists `token`, in any case.
  bool lists(std::string_view name, std::string_view token) const;

  size_t size() const { return places_.size(); }
  Field operator[](size_t index) const;
  // "name: value\r\n" for each field.
  std::string_view lines() const { return lines_; }

private:
  struct Place {
    uint32_t start;
    uint32_t name_length;
    uint32_t value_length;
  };

  std::string lines_;
  std::vector<Place> places_;
};

// The fields that a proxy passes on: without those that belong to one connection or to its
// framing, and without those that `drop` picks.
Headers endToEnd(const Headers& headers, const std::function<bool(std::string_view name)>& drop);

bool isEventStream(const Headers& headers);

bool equalsIgnoringCase(std::string_view left, std::string_view right);

} // namespace warmgate::http
