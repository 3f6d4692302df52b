#include <fstream>
#include <map>

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "config/load.h"

namespace warmgate::config {
namespace {

using namespace std::chrono_literals;
using testing::HasSubstr;
using Variables = std::map<std::string, std::string>;

Environment environmentOf(Variables variables) {
  return [variables = std::move(variables)](const std::string& name) {
    return variables.contains(name) ? std::optional(variables.at(name)) : std::nullopt;
  };
}

// A file with two endpoints, and more keys for the top, the first endpoint and the route.
Result<Config, Problems> loadWith(const std::string& top, const std::string& endpoint = "",
                                  const std::string& route = "") {
  return loadText("endpoints:\n- {name: a, url: 'https://a', " + endpoint +
                      "}\n- {name: b, url: 'http://b'}\nroutes:\n- {model: m, endpoints: [a], " +
                      route + "}\n" + top,
                  testing::TempDir() + "c.yaml", environmentOf({{"TOKEN", "secret"}}));
}

std::string firstProblemOf(const Result<Config, Problems>& loaded) {
  return loaded ? "none" : loaded.error().at(0).text;
}

std::string proxyOf(const std::string& url, Variables variables) {
  variables.emplace("HTTPS_PROXY", "http://proxy:3128");
  const auto proxy = proxyFor(parseUrl(url).value(), environmentOf(std::move(variables)));
  return proxy ? proxy->value_or(Proxy{{"direct", 0}}).address.text() : proxy.error();
}

TEST(Transport, EachLimitReachesItsField) {
  const Limits limits = loadWith("limits: {max_head: 8KiB, max_connections: 2, max_streams: 3, "
                                 "sender_timeout: 4s, reader_timeout: 5s}")
                            .value()
                            .limits;
  EXPECT_EQ(std::tie(limits.max_head, limits.max_connections, limits.max_streams),
            std::tuple(8 * kKiB, 2, 3));
  EXPECT_EQ(limits.sender_timeout, 4s);
  EXPECT_EQ(limits.reader_timeout, 5s);
  EXPECT_THAT(firstProblemOf(loadWith("limits: {max_head: 64}")), HasSubstr("from 4 KiB"));
}

TEST(Transport, AFallbackHasItsOwnModelOrTheRoutes) {
  const Route renamed =
      loadWith("", "", "retries: 0, fallback: [{endpoint: b, model: x, after: 2s}]")
          .value()
          .routes[0];
  EXPECT_EQ(renamed.retries, 0);
  EXPECT_EQ(renamed.fallback.at(0).after, 2s);
  EXPECT_EQ(renamed.modelAt(0) + "," + renamed.modelAt(1), ",x");
  EXPECT_EQ(loadWith("", "", "upstream_model: u, fallback: [{endpoint: b}]")->routes[0].modelAt(1),
            "u");
  EXPECT_THAT(firstProblemOf(loadWith("", "", "fallback: [{endpoint: a}]")),
              HasSubstr("listed twice"));
  EXPECT_THAT(firstProblemOf(loadWith("", "", "fallback: [{endpoint: c}]")),
              HasSubstr("no endpoint is"));
}

TEST(Transport, APemFileIsReadFromBesideTheConfig) {
  std::ofstream(testing::TempDir() + "beside.pem") << "-----BEGIN CERTIFICATE-----\n";
  std::ofstream(testing::TempDir() + "beside.der") << "secret";
  EXPECT_TRUE(loadWith("", "ca: beside.pem").value().endpoints[0].tls.ca.text.starts_with("-----"));
  EXPECT_THAT(firstProblemOf(loadWith("", "ca: beside.der")), HasSubstr("is not PEM"));
  EXPECT_THAT(firstProblemOf(loadWith("", "ca: absent.pem")), HasSubstr("No such file"));
  EXPECT_THAT(firstProblemOf(loadWith("", "cert: beside.pem")), HasSubstr("go together"));
  EXPECT_THAT(firstProblemOf(loadWith("", "ca: '-----BEGIN secret'")), Not(HasSubstr("secret")));
}

TEST(Transport, TheAdminPortNeedsItsFullTokenOffLoopback) {
  const auto guarded = [](const std::string& admin) {
    return checkPortsAreGuarded(loadWith("admin: {" + admin + "}").value()).has_value();
  };
  EXPECT_TRUE(guarded("listen: '[::1]:1'"));
  EXPECT_TRUE(guarded("listen: '0.0.0.0:1', token_env: TOKEN"));
  EXPECT_FALSE(guarded("listen: '[::]:1'"));
  EXPECT_FALSE(guarded("listen: 'host:1', read_token_env: TOKEN"));
}

TEST(Proxy, IsForHttpsBeyondThisMachine) {
  EXPECT_EQ(proxyOf("https://api.example", {}), "proxy:3128");
  EXPECT_EQ(proxyOf("https://api.example", {{"https_proxy", "lower"}}), "lower:80");
  for (const char* url :
       {"http://api.example", "https://localhost", "https://127.0.0.9", "https://[::1]"}) {
    EXPECT_EQ(proxyOf(url, {}), "direct:0") << url;
  }
}

TEST(Proxy, NoProxyCoversDomainsPortsAndNetworks) {
  for (const char* list :
       {"*", "api.example", ".example", "*.example", "x, EXAMPLE", "example:443"}) {
    EXPECT_EQ(proxyOf("https://api.example", {{"NO_PROXY", list}}), "direct:0") << list;
  }
  for (const char* list : {"", "pi.example", "api", "example:8443", "10.0.0.0/8"}) {
    EXPECT_EQ(proxyOf("https://api.example", {{"NO_PROXY", list}}), "proxy:3128") << list;
  }
  EXPECT_EQ(proxyOf("https://10.1.2.3", {{"no_proxy", "10.0.0.0/8"}}), "direct:0");
  EXPECT_EQ(proxyOf("https://11.1.2.3", {{"no_proxy", "10.0.0.0/8"}}), "proxy:3128");
  EXPECT_EQ(proxyOf("https://[fd00::1]", {{"no_proxy", "fc00::/7"}}), "direct:0");
}

TEST(Proxy, ABadOneIsNamedWithoutItsPassword) {
  for (const char* proxy : {"socks5://me:secret@proxy", "http://me:secret"}) {
    EXPECT_THAT(proxyOf("https://api.example", {{"HTTPS_PROXY", proxy}}),
                AllOf(HasSubstr("HTTPS_PROXY must"), Not(HasSubstr("secret"))));
  }
}

} // namespace
} // namespace warmgate::config
