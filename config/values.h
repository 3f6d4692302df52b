#pragma once

#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include "config/base/result.h"
#include "config/base/text.h"
#include "config/base/units.h"
#include "config/load.h"

// The kinds of single value that settings take, each with its bounds.
namespace warmgate::config {

template <typename T, typename Error = std::string>
using Parser = std::function<Result<T, Error>(std::string_view text)>;

Parser<size_t> countFrom(size_t least, size_t most);
// From -`most` to `most`.
Parser<int> integerWithin(int most);
Parser<size_t> sizeUpTo(size_t most, size_t least = 1);
Parser<double> numberFrom(double least, double most);
Result<bool> parseSwitch(std::string_view text);
Result<Duration> parsePositiveDuration(std::string_view text);
Result<std::optional<Duration>> parseDurationOrOff(std::string_view text);
Result<std::string> parseText(std::string_view text);
Result<std::string> parseEndpointName(std::string_view text);
Parser<std::filesystem::path> pathFrom(const std::filesystem::path& folder);
Parser<PemFile, BadSecret> pemFileFrom(const std::filesystem::path& folder);
Parser<std::string, BadSecret> secretFileFrom(const std::filesystem::path& folder);
Parser<PinnedFile> pinnedFileFrom(const std::filesystem::path& folder);
// "SCHEME://HOST[:PORT]" or "*". It gives the form that a browser would send.
Result<std::string> parseWebOrigin(std::string_view text);

// Of an issuer of JWTs, or of its keys. Its `path` keeps a final slash and a query.
Result<Url> parseIssuerUrl(std::string_view text);
// An IP address, with a port if that is not 53.
Result<HostPort> parseResolver(std::string_view text);
// Takes a variable's name and gives its value. No error repeats the value.
Parser<std::string, BadSecret> secretFrom(const Environment& environment);

// "auto" gives an empty value.
template <typename T>
Parser<std::optional<T>> autoOr(Parser<T> parse) {
  return [parse](std::string_view text) -> Result<std::optional<T>> {
    if (lowerCase(text) == "auto") {
      return std::optional<T>();
    }
    const auto value = parse(text);
    if (!value) {
      return fail(value.error() + " (or write auto)");
    }
    return std::optional<T>(*value);
  };
}

} // namespace warmgate::config
