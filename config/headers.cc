#include "config/headers.h"

#include <algorithm>
#include <array>

#include <fmt/format.h>

#include "config/base/text.h"

namespace warmgate::config {
namespace {

constexpr std::array<std::string_view, 5> kOwnHeaders = {
    "connection", "content-length", "content-type", "host", "transfer-encoding"};

// The form of OTEL_EXPORTER_OTLP_HEADERS. No error repeats any of it.
Result<HeaderList> parseHeaders(std::string_view text) {
  HeaderList headers;
  while (!text.empty()) {
    const std::string_view pair = text.substr(0, text.find(','));
    text.remove_prefix(std::min(pair.size() + 1, text.size()));
    if (trim(pair).empty()) {
      continue;
    }
    const size_t equals = pair.find('=');
    std::string name = lowerCase(trim(pair.substr(0, equals)));
    if (equals == std::string_view::npos || name.empty() || !isAlphanumericOr(name, "-_.")) {
      return fail("the variable must hold NAME=VALUE pairs, with commas between them");
    }
    std::string value(trim(percentDecoded(pair.substr(equals + 1))));
    if (std::ranges::any_of(value, isControl)) {
      return fail("a value in the variable holds an escaped control character");
    }
    if (std::ranges::count(kOwnHeaders, name) > 0) {
      return fail(fmt::format("Warmgate sets {} itself; remove it from the variable", name));
    }
    headers.emplace_back(std::move(name), std::move(value));
  }
  return headers;
}

} // namespace

Result<std::string> parseHeaderName(std::string_view text) {
  std::string name = lowerCase(text);
  if (!isAlphanumericOr(name, "-_.") || std::ranges::count(kOwnHeaders, name) > 0) {
    return fail("expected the name of a header that can hold a key, such as api-key");
  }
  return name;
}

Parser<HeaderList, BadSecret> headersFrom(const Environment& environment) {
  return [environment](std::string_view variable) {
    return secretFrom(environment)(variable).and_then([](const std::string& text) {
      return parseHeaders(text).map_error([](const auto& cause) { return BadSecret{cause}; });
    });
  };
}

} // namespace warmgate::config
