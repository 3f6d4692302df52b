#include "config/address.h"

#include <optional>

#include <arpa/inet.h>
#include <fmt/core.h>

#include "config/base/text.h"

namespace warmgate::config {
namespace {

constexpr uint16_t kHttpPort = 80;
constexpr uint16_t kHttpsPort = 443;
constexpr size_t kMaxHostBytes = 253;
constexpr std::string_view kClientVersion = "/v1";
constexpr std::string_view kDeployments = "/openai/deployments/";
constexpr std::string_view kApiVersion = "api-version=";

std::optional<in_addr> asIpv4(const std::string& host) {
  in_addr address{};
  return inet_pton(AF_INET, host.c_str(), &address) == 1 ? std::optional(address) : std::nullopt;
}

std::optional<in6_addr> asIpv6(const std::string& host) {
  in6_addr address{};
  return inet_pton(AF_INET6, host.c_str(), &address) == 1 ? std::optional(address) : std::nullopt;
}

Result<std::string> parseHost(std::string_view text) {
  if (text.starts_with('[')) {
    std::string host = lowerCase(text.substr(1, text.size() - 2));
    if (!text.ends_with(']') || !isAlphanumericOr(host, ":.") || !asIpv6(host)) {
      return fail(fmt::format("{} is not an IPv6 address", quote(text)));
    }
    return host;
  }
  if (text.empty()) {
    return fail("the host is missing; write one before the port, such as 127.0.0.1:8080");
  }
  if (text.find(':') != std::string_view::npos) {
    return fail("there is more than one colon; an IPv6 address goes in brackets, as in [::1]:8080");
  }
  std::string host = lowerCase(text);
  if (host.size() > kMaxHostBytes || !isAlphanumericOr(host, ".-_")) {
    return fail(fmt::format("{} is not a host name or address", quote(text)));
  }
  // A resolver would read "10.1" as 10.0.0.1 and "010.0.0.1" as 8.0.0.1.
  if (host.find_first_not_of("0123456789.") == std::string_view::npos && !asIpv4(host)) {
    return fail(fmt::format("{} is not an IPv4 address", quote(text)));
  }
  return host;
}

bool hasPort(std::string_view authority) {
  return authority.find(':') != std::string_view::npos && !authority.ends_with(']');
}

// "v1", "v4", "v1beta", "v2alpha1"; but not "v100-pool" or "vllm".
bool isVersion(std::string_view segment) {
  if (segment.size() < 2 || segment[0] != 'v' || !isDigit(segment[1])) {
    return false;
  }
  const size_t digits_end = segment.find_first_not_of("0123456789", 1);
  return digits_end == std::string_view::npos || segment.substr(digits_end).starts_with("alpha") ||
         segment.substr(digits_end).starts_with("beta");
}

// The position of the slash before the path's last version segment, or std::string_view::npos.
size_t findVersion(std::string_view path) {
  for (size_t slash = path.rfind('/'); slash != std::string_view::npos; slash = path.rfind('/')) {
    if (isVersion(path.substr(slash + 1))) {
      return slash;
    }
    path = path.substr(0, slash);
  }
  return std::string_view::npos;
}

bool startsWithSegment(std::string_view target, std::string_view segment) {
  return target.starts_with(segment) &&
         (target.size() == segment.size() || target[segment.size()] == '/' ||
          target[segment.size()] == '?');
}

std::string join(std::string_view head, std::string_view tail) {
  std::string joined;
  joined.reserve(head.size() + tail.size());
  joined.append(head).append(tail);
  return joined;
}

// Takes the scheme off `text`.
Result<bool> isHttps(std::string_view& text) {
  constexpr std::string_view kSeparator = "://";
  const size_t end = text.find(kSeparator);
  if (end == std::string_view::npos) {
    return fail("the URL has no scheme; start it with http:// or https://, as in "
                "http://127.0.0.1:8000");
  }
  const std::string scheme = lowerCase(text.substr(0, end));
  if (scheme != "http" && scheme != "https") {
    return fail(
        fmt::format("the scheme is {}; start the URL with http:// or https://", quote(scheme)));
  }
  text.remove_prefix(end + kSeparator.size());
  return scheme == "https";
}

Result<std::string> parsePath(std::string_view path) {
  if (!isAlphanumericOr(path, "/-._~%!$&'()*+,;=:")) {
    return fail("the URL's path has a space or another character that must be percent-encoded");
  }
  while (path.ends_with('/')) {
    path.remove_suffix(1);
  }
  for (const std::string_view call : {"/chat/completions", "/completions"}) {
    if (path.ends_with(call)) {
      return fail(fmt::format("the URL must be the API's base; remove {} from its end", call));
    }
  }
  return std::string(path);
}

} // namespace

std::string HostPort::text() const {
  return host.find(':') == std::string_view::npos ? fmt::format("{}:{}", host, port)
                                                  : fmt::format("[{}]:{}", host, port);
}

bool HostPort::isLoopback() const {
  if (const auto address = asIpv4(host)) {
    return ntohl(address->s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET;
  }
  if (const auto address = asIpv6(host)) {
    const bool mapped = IN6_IS_ADDR_V4MAPPED(&*address) && address->s6_addr[12] == IN_LOOPBACKNET;
    return mapped || IN6_IS_ADDR_LOOPBACK(&*address);
  }
  return host == "localhost" || host == "localhost." || host.ends_with(".localhost");
}

bool HostPort::isIpAddress() const {
  return asIpv4(host) || asIpv6(host);
}

Result<HostPort> parseHostPort(std::string_view text) {
  text = trim(text);
  if (text.find_first_of("/@") != std::string_view::npos) {
    return fail("expected HOST:PORT, such as 127.0.0.1:8080, with no scheme or path");
  }
  if (!hasPort(text)) {
    return fail(fmt::format("{} is not HOST:PORT, such as 127.0.0.1:8080", quote(text)));
  }
  const size_t colon = text.rfind(':');
  const auto host = parseHost(text.substr(0, colon));
  if (!host) {
    return fail(host.error());
  }
  const auto port = parseNumber<uint16_t>(text.substr(colon + 1));
  if (!port) {
    // The text is not quoted, because in "http://user:secret" it is a password.
    return fail("the port must be a number up to 65535");
  }
  return HostPort{*host, *port};
}

Result<HostPort> parseHostPortOr(std::string_view text, uint16_t usual_port) {
  if (!hasPort(text)) {
    return parseHost(text).map([&](const std::string& host) { return HostPort{host, usual_port}; });
  }
  auto address = parseHostPort(text);
  if (address && address->port == 0) {
    return fail("a server's port cannot be 0");
  }
  return address;
}

std::string Url::apiTarget(std::string_view client_target) const {
  if (versioned && startsWithSegment(client_target, kClientVersion)) {
    client_target.remove_prefix(kClientVersion.size());
  }
  // Of a deployment, Azure serves only the older APIs under its own path.
  const size_t deployment = path.find(kDeployments);
  const bool is_of_resource =
      deployment != std::string::npos && (startsWithSegment(client_target, "/responses") ||
                                          startsWithSegment(client_target, "/conversations"));
  std::string target =
      join(is_of_resource ? path.substr(0, deployment) + "/openai" : path, client_target);
  if (!api_version.empty() && !contains(target, kApiVersion)) {
    target.append(contains(target, "?") ? "&" : "?").append(kApiVersion).append(api_version);
  }
  return target;
}

std::string Url::rootTarget(std::string_view root_path) const {
  return join(std::string_view(path).substr(0, findVersion(path)), root_path);
}

std::string Url::origin() const {
  return join(https ? "https://" : "http://", authority);
}

bool Url::sameBase(const Url& other) const {
  return address == other.address && apiTarget(kClientVersion) == other.apiTarget(kClientVersion);
}

Result<Url> parseUrl(std::string_view text) {
  // These come first, so that no later message can repeat a secret.
  if (text.find('@') != std::string_view::npos) {
    return fail("the URL must not hold credentials; name the key's variable in api_key_env");
  }
  text = trim(text);
  std::string_view api_version = text.substr(std::min(text.find_first_of("?#"), text.size()));
  text.remove_suffix(api_version.size());
  if (!api_version.empty() &&
      !(takePrefix(api_version, "?") && takePrefix(api_version, kApiVersion) &&
        !api_version.empty() && isAlphanumericOr(api_version, "-."))) {
    return fail(
        "the URL must not hold a query or a fragment, but for api-version; remove the rest");
  }
  const auto https = isHttps(text);
  if (!https) {
    return fail(https.error());
  }
  const std::string_view authority = text.substr(0, text.find('/'));
  const auto address = parseHostPortOr(authority, *https ? kHttpsPort : kHttpPort);
  if (!address) {
    return fail(address.error());
  }
  const auto path = parsePath(text.substr(authority.size()));
  if (!path) {
    return fail(path.error());
  }
  return Url{.https = *https,
             .address = *address,
             .authority = lowerCase(trim(authority)),
             .path = *path,
             .versioned = findVersion(*path) != std::string_view::npos ||
                          contains(*path, kDeployments) || !api_version.empty(),
             .api_version = std::string(api_version)};
}

} // namespace warmgate::config
