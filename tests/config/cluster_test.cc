#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "config/discovery.h"
#include "config/load.h"

namespace warmgate::config {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;

Result<Config, Problems> load(const std::string& text) {
  return loadText(text, "w.yaml", [](const std::string& name) -> std::optional<std::string> {
    return name.ends_with("PROXY") || name.ends_with("proxy") ? ""
           : name == "SHORT"                                  ? "hunter2"
                                                              : "hunter2-hunter2-hunter2";
  });
}

std::string problemWith(const std::string& cluster,
                        const std::string& endpoint = "url: 'http://a'") {
  const auto config = load(cluster + "\nendpoints: [{name: a, " + endpoint +
                           "}]\nroutes: [{model: m, endpoints: [a]}]");
  std::string problem = config ? "" : config.error().at(0).text;
  EXPECT_THAT(problem, Not(HasSubstr("hunter2")));
  return problem;
}

TEST(Cluster, ReadsEveryPartOfARedisUrl) {
  EXPECT_EQ(parseRedisUrl("redis://cache").value(), (RedisUrl{.address = {"cache", 6379}}));
  EXPECT_EQ(parseRedisUrl("REDISS://me:p%40ss:@x@[::1]:7000/3").value(),
            (RedisUrl{true, {"::1", 7000}, "me", "p@ss:@x", 3}));
  EXPECT_EQ(parseRedisUrl("valkey://:pw@cache/").value().password, "pw");
}

TEST(Cluster, SaysWhatIsWrongAndRepeatsNoSecret) {
  auto problem = [](const std::string& members) {
    return problemWith("cluster: {" + members + "}");
  };
  EXPECT_EQ(problem("redis: 'redis://a', secret_env: S, password_env: P"), "");
  EXPECT_THAT(problem("redis: 'redis://a'"), HasSubstr("secret_env"));
  EXPECT_THAT(problem("redis: 'redis://a', secret_env: SHORT"), HasSubstr("16 characters"));
  EXPECT_THAT(problem("redis: ':hunter2@a:6379', secret_env: S"), HasSubstr("redis://"));
  EXPECT_THAT(problem("redis: 'redis://me:hunter2', secret_env: S"), HasSubstr("a port"));
  EXPECT_THAT(problem("redis: 'redis://a/hunter2', secret_env: S"), HasSubstr("database"));
  EXPECT_THAT(problem("redis: 'redis://hunter2@a', secret_env: S"), HasSubstr("no password"));
  EXPECT_THAT(problem("redis: 'redis://:hunter2@a', secret_env: S, password_env: P"),
              HasSubstr("keep one"));
}

TEST(Discovery, NeedsAName) {
  EXPECT_THAT(problemWith("", "url: 'http://10.0.0.1', discover: dns"), HasSubstr("a name"));
  EXPECT_THAT(problemWith("", "url: 'http://a', discover: k8s"), HasSubstr("dns"));
}

TEST(Discovery, PutsAnEndpointForEachAddressInEveryRoute) {
  const Config declared = load(R"(
endpoints:
  - {name: gpu, url: 'http://gpu.test:8000', discover: dns}
  - {name: fixed, url: 'http://gpu.test:9000'}
  - {name: none, url: 'http://none.test', discover: dns}
routes:
  - {model: a, endpoints: [none, gpu]}
  - {model: b, endpoints: [fixed], fallback: [{endpoint: gpu, model: c}]})")
                              .value();
  const Config config = withDiscovered(declared, {{"gpu.test", {"10.0.0.1", "::2"}}});
  std::vector<std::string> endpoints;
  for (const Endpoint& endpoint : config.endpoints) {
    endpoints.push_back(endpoint.name + " " + endpoint.location());
  }
  EXPECT_THAT(endpoints,
              ElementsAre("gpu@10.0.0.1 http://10.0.0.1:8000", "gpu@::2 http://[::2]:8000",
                          "fixed http://gpu.test:9000", "none http://none.test"));
  EXPECT_THAT(config.routes[0].endpoints, ElementsAre(3, 0, 1));
  EXPECT_THAT(config.routes[1].allEndpoints(), ElementsAre(2, 0, 1));
  EXPECT_EQ(config.routes[1].modelAt(1), "c");
}

} // namespace
} // namespace warmgate::config
