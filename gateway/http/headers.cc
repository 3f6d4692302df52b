#include "gateway/http/headers.h"

#include <algorithm>
#include <array>
#include <cstring>

namespace warmgate::http {
namespace {

// Room for a usual message, so that adding fields seldom allocates.
constexpr size_t kUsualBytes = 768;
constexpr size_t kUsualFields = 24;

constexpr std::array<std::string_view, 12> kPerConnection = {
    "connection",       "content-length",
    "expect",           "host",
    "keep-alive",       "te",
    "trailer",          "proxy-authenticate",
    "upgrade",          "proxy-authorization",
    "proxy-connection", "transfer-encoding"};

char lower(char c) {
  return c >= 'A' && c <= 'Z' ? static_cast<char>(c - 'A' + 'a') : c;
}

std::string_view trimmed(std::string_view text) {
  const size_t first = text.find_first_not_of(" \t");
  if (first == std::string_view::npos) {
    return {};
  }
  return text.substr(first, text.find_last_not_of(" \t") + 1 - first);
}

bool listHolds(std::string_view list, std::string_view token) {
  while (true) {
    const size_t comma = list.find(',');
    if (equalsIgnoringCase(trimmed(list.substr(0, comma)), token)) {
      return true;
    }
    if (comma == std::string_view::npos) {
      return false;
    }
    list.remove_prefix(comma + 1);
  }
}

} // namespace

char* Headers::addPlace(Field field) {
  const Place place{static_cast<uint32_t>(used()), static_cast<uint32_t>(field.name.size()),
                    static_cast<uint32_t>(field.value.size())};
  if (place.end() > buffer_.size()) {
    buffer_.resize(std::max({place.end(), 2 * buffer_.size(), kUsualBytes}));
    places_.reserve(kUsualFields);
  }
  places_.push_back(place);
  name_bits_ |= bitOf(field.name);
  return &buffer_[place.start];
}

void Headers::add(std::string_view name, std::string_view value) {
  char* out = std::transform(name.begin(), name.end(), addPlace({name, value}), lower);
  out = std::copy(kSeparator.begin(), kSeparator.end(), out);
  out = std::copy(value.begin(), value.end(), out);
  std::copy(kLineEnd.begin(), kLineEnd.end(), out);
}

void Headers::copy(const Headers& from, size_t index) {
  const Place& place = from.places_[index];
  std::memcpy(addPlace(from[index]), &from.buffer_[place.start], place.end() - place.start);
}

std::optional<std::string_view> Headers::search(std::string_view name) const {
  for (size_t i = 0; i < size(); ++i) {
    if (const Field field = (*this)[i]; field.name == name) {
      return field.value;
    }
  }
  return std::nullopt;
}

bool Headers::lists(std::string_view name, std::string_view token) const {
  for (size_t i = 0; mayHave(name) && i < size(); ++i) {
    if (const Field field = (*this)[i]; field.name == name && listHolds(field.value, token)) {
      return true;
    }
  }
  return false;
}

Headers endToEnd(const Headers& headers, const std::function<bool(std::string_view name)>& drop) {
  const bool names_more = headers.find("connection").has_value();
  Headers kept;
  for (size_t i = 0; i < headers.size(); ++i) {
    const Headers::Field field = headers[i];
    const bool per_connection = std::find(kPerConnection.begin(), kPerConnection.end(),
                                          field.name) != kPerConnection.end() ||
                                (names_more && headers.lists("connection", field.name));
    if (!per_connection && !drop(field.name)) {
      kept.copy(headers, i);
    }
  }
  return kept;
}

bool isEventStream(const Headers& headers) {
  constexpr std::string_view kType = "text/event-stream";
  const std::string_view type = headers.find("content-type").value_or("");
  return equalsIgnoringCase(type.substr(0, kType.size()), kType);
}

bool equalsIgnoringCase(std::string_view left, std::string_view right) {
  return std::equal(left.begin(), left.end(), right.begin(), right.end(),
                    [](char a, char b) { return lower(a) == lower(b); });
}

} // namespace warmgate::http
