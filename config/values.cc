#include "config/values.h"

#include <algorithm>

#include <fmt/core.h>

#include "config/source.h"

namespace warmgate::config {
namespace {

constexpr size_t kMaxNameBytes = 64;
constexpr size_t kMaxSmallFileBytes = kMiB;

// Some keys are valid variable names ("hf_..."), so a name in mixed case is not repeated.
std::string describeVariable(std::string_view name) {
  const bool has_lower_case =
      std::ranges::any_of(name, [](char c) { return c >= 'a' && c <= 'z'; });
  return has_lower_case ? "the environment variable named here"
                        : fmt::format("the environment variable {}", name);
}

Result<std::string> readSmallFile(const std::filesystem::path& path) {
  return readSource(path, kMaxSmallFileBytes).map_error([&path](const std::string& cause) {
    return fmt::format("{}: {}", printable(path.native()), cause);
  });
}

} // namespace

Parser<int> integerWithin(int most) {
  return [most](std::string_view text) -> Result<int> {
    const auto number = parseNumber<int>(text.substr(text.starts_with('+') ? 1 : 0));
    if (!number || *number < -most || *number > most) {
      return fail(fmt::format("{} is not a whole number from {} to {}", quote(text), -most, most));
    }
    return *number;
  };
}

Parser<size_t> countFrom(size_t least, size_t most) {
  return [least, most](std::string_view text) -> Result<size_t> {
    const auto count = parseNumber<size_t>(text);
    if (!count || *count < least || *count > most) {
      return fail(fmt::format("expected a whole number from {} to {} in plain digits, not {}",
                              least, most, quote(text)));
    }
    return *count;
  };
}

Parser<size_t> sizeUpTo(size_t most, size_t least) {
  return [most, least](std::string_view text) -> Result<size_t> {
    auto size = parseSize(text);
    if (size && (*size < least || *size > most)) {
      return fail(fmt::format("expected a size from {} up to {}, not {}", describeSize(least),
                              describeSize(most), quote(text)));
    }
    return size;
  };
}

Parser<double> numberFrom(double least, double most) {
  return [least, most](std::string_view text) -> Result<double> {
    const auto number = parseNumber<double>(text, std::chars_format::fixed);
    if (!number || !(*number >= least && *number <= most)) {
      return fail(fmt::format("expected a number from {} to {}, such as {}, not {}", least, most,
                              most > 1 ? 2.5 : 0.5, quote(text)));
    }
    return *number;
  };
}

Result<bool> parseSwitch(std::string_view text) {
  const std::string word = lowerCase(text);
  if (word == "true" || word == "on" || word == "yes") {
    return true;
  }
  if (word == "false" || word == "off" || word == "no") {
    return false;
  }
  return fail(fmt::format("expected true or false, not {}", quote(text)));
}

Result<Duration> parsePositiveDuration(std::string_view text) {
  auto duration = parseDuration(text);
  if (duration && *duration < std::chrono::milliseconds(1)) {
    return fail(fmt::format("expected at least 1ms, not {}", quote(text)));
  }
  return duration;
}

Result<std::optional<Duration>> parseDurationOrOff(std::string_view text) {
  if (parseSwitch(text) == false) {
    return std::optional<Duration>();
  }
  return parsePositiveDuration(text)
      .map([](Duration time) { return std::optional(time); })
      .map_error([](const std::string& why) { return why + " (or write off)"; });
}

Result<std::string> parseText(std::string_view text) {
  return std::string(text);
}

Result<std::string> parseEndpointName(std::string_view text) {
  if (text.size() > kMaxNameBytes || !isAlphanumericOr(text, "-_.:")) {
    return fail(fmt::format("a name goes into headers and metric labels, so it may have only ASCII "
                            "letters, digits and - _ . : and at most {} of them",
                            kMaxNameBytes));
  }
  return std::string(text);
}

Result<std::string> parseWebOrigin(std::string_view text) {
  text.remove_suffix(text.ends_with('/') ? 1 : 0);
  std::string origin = lowerCase(text);
  const size_t scheme_end = origin.find("://");
  if (origin != "*" && (scheme_end == std::string::npos || scheme_end + 3 == origin.size() ||
                        !isAlphanumericOr(origin.substr(scheme_end + 3), "-_.:[]"))) {
    return fail(
        R"(expected an origin with no path or pattern, such as https://chat.example, or "*")");
  }
  if ((origin.starts_with("https:") && origin.ends_with(":443")) ||
      (origin.starts_with("http:") && origin.ends_with(":80"))) {
    origin.erase(origin.rfind(':'));
  }
  return origin;
}

Parser<std::filesystem::path> pathFrom(const std::filesystem::path& folder) {
  return [folder](std::string_view text) -> Result<std::filesystem::path> {
    if (text.starts_with('~') || text.starts_with('$')) {
      return fail(fmt::format("{} is not expanded; write the full path", text.front()));
    }
    return folder / text;
  };
}

Parser<PemFile, BadSecret> pemFileFrom(const std::filesystem::path& folder) {
  return [folder](std::string_view text) -> Result<PemFile, BadSecret> {
    if (text.find("-----") != std::string_view::npos) {
      return fail(BadSecret{"expected the path of a PEM file, not its content"});
    }
    const auto path = pathFrom(folder)(text);
    if (!path) {
      return fail(BadSecret{path.error()});
    }
    auto content = readSmallFile(*path);
    if (!content) {
      return fail(BadSecret{content.error(), Lack::File});
    }
    if (content->find("-----BEGIN ") == std::string::npos) {
      return fail(BadSecret{printable(path->native()) +
                            ": the file is not PEM: it has no line that starts with -----BEGIN"});
    }
    return PemFile{*path, std::move(*content)};
  };
}

Parser<PinnedFile> pinnedFileFrom(const std::filesystem::path& folder) {
  return [folder](std::string_view text) {
    return pathFrom(folder)(text).and_then([](const std::filesystem::path& path) {
      return readSmallFile(path).and_then([&path](const std::string& bytes) {
        return textOfFile(bytes).map([&path](std::string_view body) {
          return PinnedFile{path, std::string(body)};
        });
      });
    });
  };
}

Result<Url> parseIssuerUrl(std::string_view text) {
  const std::string_view plain = text.substr(0, text.find('?'));
  return parseUrl(plain).and_then([&](Url url) -> Result<Url> {
    if (!isAlphanumericOr(text.substr(plain.size()), "?&=%-._~+/:,")) {
      return fail("its query has a character that must be percent-encoded");
    }
    url.path.append(plain.ends_with('/') ? "/" : "").append(text.substr(plain.size()));
    if (!url.https && !url.address.isLoopback()) {
      return fail("it must be https, or whoever is on the way could forge tokens");
    }
    return url;
  });
}

Result<HostPort> parseResolver(std::string_view text) {
  constexpr uint16_t kDnsPort = 53;
  auto address = parseHostPortOr(text, kDnsPort);
  if (address && !address->isIpAddress()) {
    return fail(fmt::format("expected a DNS server's IP address, not {}", quote(text)));
  }
  return address;
}

Parser<std::string, BadSecret> secretFileFrom(const std::filesystem::path& folder) {
  return [folder](std::string_view text) -> Result<std::string, BadSecret> {
    // The text is not quoted, since it may be the key itself.
    const auto bytes = pathFrom(folder)(text).and_then(
        [](const std::filesystem::path& path) { return readSource(path, kMaxSmallFileBytes); });
    const auto content = bytes.and_then(textOfFile);
    if (!content) {
      return fail(BadSecret{"expected the path of a file that holds the key: " + content.error(),
                            bytes ? Lack::Nothing : Lack::File});
    }
    const size_t first = content->find_first_not_of(" \t\r\n");
    if (first == std::string::npos) {
      return fail(BadSecret{"the file is empty"});
    }
    std::string key(content->substr(first, content->find_last_not_of(" \t\r\n") + 1 - first));
    if (std::ranges::any_of(key, isControl)) {
      return fail(BadSecret{"the file must hold only the key, on one line"});
    }
    return key;
  };
}

Parser<std::string, BadSecret> secretFrom(const Environment& environment) {
  return [environment](std::string_view name) -> Result<std::string, BadSecret> {
    if (!isAlphanumericOr(name, "_") || isDigit(name.front())) {
      return fail(BadSecret{"expected the name of an environment variable, such as GPU_KEY: not "
                            "the key itself, and with no $"});
    }
    const auto secret = environment(std::string(name));
    if (!secret || trim(*secret).empty()) {
      return fail(BadSecret{describeVariable(name) + (secret ? " is empty" : " is not set"),
                            secret ? Lack::Nothing : Lack::Variable});
    }
    if (std::ranges::any_of(*secret, isControl)) {
      return fail(BadSecret{describeVariable(name) +
                            " holds a control character, such as a final newline"});
    }
    return *secret;
  };
}

} // namespace warmgate::config
