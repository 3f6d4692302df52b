#include <array>

#include <fmt/core.h>

#include "config/schema_parts.h"

namespace warmgate::config {
namespace {

using Headers = decltype(Tracing::headers);

constexpr std::string_view kTracesPath = "/v1/traces";
constexpr size_t kMaxServiceNameBytes = 256;
constexpr std::array<std::string_view, 5> kOwnHeaders = {
    "connection", "content-length", "content-type", "host", "transfer-encoding"};

// The form of OTEL_EXPORTER_OTLP_HEADERS. No error repeats any of it.
Result<Headers> parseHeaders(std::string_view text) {
  Headers headers;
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

Result<std::string> parseServiceName(std::string_view text) {
  if (text.size() > kMaxServiceNameBytes) {
    return fail(fmt::format("it may have {} bytes", kMaxServiceNameBytes));
  }
  return std::string(text);
}

} // namespace

Tracing readTracing(const Setting& section, const Surroundings& around) {
  Tracing tracing;
  const auto headers_in = [&around](std::string_view variable) {
    return secretFrom(around.environment)(variable).and_then([](const std::string& text) {
      return parseHeaders(text).map_error([](const auto& cause) { return BadSecret{cause}; });
    });
  };
  section.readMap({
      {"url", into(tracing.url, parseUrl), kRequired},
      {"sample", into(tracing.sample, numberFrom(0, 1))},
      {"service_name", into(tracing.service_name, parseServiceName)},
      {"headers_env", into(tracing.headers, headers_in)},
      {"ca", into(tracing.tls.ca, pemFileFrom(around.folder))},
  });
  if (!tracing.url.authority.empty()) {
    checkTls(section, tracing.url, tracing.tls);
    tracing.proxy = readProxy(section, tracing.url, around.environment);
  }
  if (!tracing.url.path.ends_with(kTracesPath)) {
    tracing.url.path += kTracesPath;
  }
  return tracing;
}

} // namespace warmgate::config
