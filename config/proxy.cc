#include "config/proxy.h"

#include <algorithm>
#include <array>
#include <charconv>

#include <arpa/inet.h>
#include <openssl/evp.h>

#include "config/base/text.h"

namespace warmgate::config {
namespace {

constexpr uint16_t kUsualProxyPort = 80;

// As in curl, the name in lower case wins.
std::string variable(const Environment& environment, const std::string& name) {
  const std::string lower = environment(lowerCase(name)).value_or("");
  return std::string(trim(lower.empty() ? environment(name).value_or("") : lower));
}

// Empty if the text is no address.
std::string addressBytes(const std::string& text) {
  std::array<char, sizeof(in6_addr)> bytes{};
  if (inet_pton(AF_INET, text.c_str(), bytes.data()) == 1) {
    return {bytes.data(), sizeof(in_addr)};
  }
  return inet_pton(AF_INET6, text.c_str(), bytes.data()) == 1
             ? std::string(bytes.data(), bytes.size())
             : "";
}

// `network` is an address, with or without "/BITS".
bool isInNetwork(const std::string& host, std::string_view network) {
  const size_t slash = network.find('/');
  const std::string base = addressBytes(std::string(network.substr(0, slash)));
  const std::string address = addressBytes(host);
  size_t bits = 8 * base.size();
  if (slash != std::string_view::npos) {
    std::from_chars(network.begin() + slash + 1, network.end(), bits);
  }
  if (base.empty() || base.size() != address.size() || bits > 8 * base.size()) {
    return false;
  }
  for (size_t bit = 0; bit < bits; ++bit) {
    if (((base[bit / 8] ^ address[bit / 8]) & (0x80 >> bit % 8)) != 0) {
      return false;
    }
  }
  return true;
}

bool covers(std::string_view entry, const HostPort& target) {
  if (entry == "*" || isInNetwork(target.host, entry)) {
    return true;
  }
  entry.remove_prefix(std::min(entry.find_first_not_of("*."), entry.size()));
  const auto listed = parseHostPortOr(entry, target.port);
  return listed && listed->port == target.port &&
         (target.host == listed->host || target.host.ends_with("." + listed->host));
}

bool isExempt(const HostPort& target, std::string_view list) {
  while (!list.empty()) {
    const std::string_view entry = list.substr(0, list.find_first_of(", "));
    if (!entry.empty() && covers(entry, target)) {
      return true;
    }
    list.remove_prefix(std::min(entry.size() + 1, list.size()));
  }
  return false;
}

std::string basicAuthorization(std::string_view user_info) {
  const std::string plain =
      percentDecoded(user_info) + (user_info.find(':') == std::string_view::npos ? ":" : "");
  std::string encoded(4 * (plain.size() / 3 + 1) + 1, '\0');
  encoded.resize(EVP_EncodeBlock(reinterpret_cast<unsigned char*>(encoded.data()),
                                 reinterpret_cast<const unsigned char*>(plain.data()),
                                 static_cast<int>(plain.size())));
  return "Basic " + encoded;
}

// No error repeats the text, which may hold a password.
Result<Proxy> parseProxy(std::string_view text) {
  constexpr std::string_view kScheme = "http://";
  if (lowerCase(text).starts_with(kScheme)) {
    text.remove_prefix(kScheme.size());
  } else if (text.find("://") != std::string_view::npos) {
    return fail("HTTPS_PROXY must be an http:// proxy; the calls through it are still encrypted");
  }
  Proxy proxy;
  if (const size_t at = text.rfind('@'); at != std::string_view::npos) {
    proxy.authorization = basicAuthorization(text.substr(0, at));
    text.remove_prefix(at + 1);
  }
  const auto address = parseHostPortOr(text.substr(0, text.find('/')), kUsualProxyPort);
  if (!address) {
    return fail("HTTPS_PROXY must look like http://[USER:PASSWORD@]HOST:PORT");
  }
  proxy.address = *address;
  return proxy;
}

} // namespace

Result<std::optional<Proxy>> proxyFor(const Url& url, const Environment& environment) {
  const std::string proxy = variable(environment, "HTTPS_PROXY");
  if (!url.https || proxy.empty() || url.address.isLoopback() ||
      isExempt(url.address, variable(environment, "NO_PROXY"))) {
    return std::nullopt;
  }
  return parseProxy(proxy);
}

} // namespace warmgate::config
