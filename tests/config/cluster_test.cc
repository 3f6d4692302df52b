#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "config/load.h"

namespace warmgate::config {
namespace {

using testing::HasSubstr;
using testing::Not;

Result<Config, Problems> loadClustered(const std::string& text) {
  return loadText(text, "w.yaml", [](const std::string& name) -> std::optional<std::string> {
    return name.ends_with("PROXY") || name.ends_with("proxy") ? ""
           : name == "SHORT"                                  ? "hunter2"
                                                              : "hunter2-hunter2-hunter2";
  });
}

std::string problemWith(const std::string& cluster,
                        const std::string& endpoint = "url: 'http://a'") {
  const auto config = loadClustered(cluster + "\nendpoints: [{name: a, " + endpoint +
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

} // namespace
} // namespace warmgate::config
