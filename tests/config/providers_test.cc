#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "config/load.h"

namespace warmgate::config {
namespace {

using namespace std::chrono_literals;
using testing::HasSubstr;

// Each variable whose name starts with KEY holds "secret" and the rest of its name.
Result<Config, Problems> loadProvider(const std::string& endpoint, const std::string& top = "",
                                      const std::string& route = "") {
  return loadText("endpoints: [{name: a, " + endpoint + "}]\nroutes: [{model: m, endpoints: [a], " +
                      route + "}]\n" + top,
                  "c.yaml", [](const std::string& name) {
                    return name.starts_with("KEY") ? std::optional("secret" + name.substr(3, 1))
                                                   : std::nullopt;
                  });
}

const std::string kLocal = "url: 'http://a', ";

std::string problemOf(const Result<Config, Problems>& loaded) {
  return loaded ? "none" : loaded.error().at(0).text;
}

TEST(Providers, AreKnownByTheirHostsAndProbedLessOften) {
  const Endpoint anthropic = loadProvider("url: 'https://api.anthropic.com'").value().endpoints[0];
  EXPECT_EQ(anthropic.engine, EngineKind::Anthropic);
  EXPECT_EQ(anthropic.health_interval, 30s);
  const Endpoint regional =
      loadProvider("url: 'https://eu.api.openai.com/v1', health: {interval: 2s}")->endpoints[0];
  EXPECT_EQ(regional.engine, EngineKind::OpenAi);
  EXPECT_EQ(regional.health_interval, 2s);
  EXPECT_EQ(loadProvider("url: 'https://notapi.openai.com'")->endpoints[0].engine,
            EngineKind::Auto);
}

TEST(Providers, PaidHostsAreMeteredAndPricesMakeNoHostSo) {
  for (const std::string host :
       {"openrouter.ai/api/v1", "generativelanguage.googleapis.com/v1beta/openai",
        "API.DeepSeek.com", "team.openai.azure.com/openai/v1"}) {
    const Endpoint endpoint = loadProvider("url: 'https://" + host + "'").value().endpoints[0];
    EXPECT_TRUE(endpoint.metered) << host;
    EXPECT_EQ(endpoint.health_interval, 30s) << host;
  }
  EXPECT_FALSE(loadProvider("url: 'https://notopenrouter.ai'")->endpoints[0].metered);
  EXPECT_FALSE(loadProvider("url: 'https://openrouter.ai', metered: false")->endpoints[0].metered);
  EXPECT_FALSE(loadProvider(kLocal + "prices: {m: {input: 3, output: 1}}")->endpoints[0].metered);
}

TEST(Providers, MinimumsAndPricesGoByTheFirstPatternThatMatches) {
  const Endpoint endpoint =
      loadProvider(kLocal +
                   "engine: openai, cache: {breakpoints: true, min_tokens: {z*: 1, '*': 2}}, "
                   "prices: {z*: {input: 0.3, output: 15, cache_read: 0.03}}")
          .value()
          .endpoints[0];
  EXPECT_EQ(endpoint.cache.breakpoints, true);
  EXPECT_EQ(endpoint.cache.min_tokens.find("zed"), 1);
  EXPECT_EQ(endpoint.cache.min_tokens.find("other"), 2);
  EXPECT_EQ(endpoint.prices.find("zed"), (Prices{300'000, 15'000'000, 30'000}));
  EXPECT_EQ(loadProvider(kLocal + "engine: anthropic, cache: {min_tokens: 7}")
                ->endpoints[0]
                .cache.min_tokens.find("x"),
            7);
  EXPECT_THAT(problemOf(loadProvider(kLocal + "cache: {min_tokens: 7}")),
              HasSubstr("needs engine"));
  EXPECT_THAT(problemOf(loadProvider(kLocal + "prices: {m: {input: $3, output: 1}}")),
              HasSubstr("a number"));
  EXPECT_THAT(problemOf(loadProvider(kLocal + "prices: {input: 3}")),
              HasSubstr("keys with values"));
}

TEST(Providers, EachSwitchOfTheGateReachesItsField) {
  const Prewarm prewarm =
      loadProvider(kLocal, "", "prewarm: {share: route, renew: true}").value().routes[0].prewarm;
  EXPECT_EQ(std::tie(prewarm.shared_by_keys, prewarm.renew, prewarm.mark),
            std::tuple(true, true, false));
  EXPECT_THAT(problemOf(loadProvider(kLocal, "", "prewarm: {mark: 1}")),
              HasSubstr("true or false"));
  EXPECT_THAT(warnings(loadProvider(kLocal, "", "prewarm: {mark: true}").value()),
              ElementsAre(HasSubstr("does nothing")));
}

TEST(Keys, HaveDistinctNamesAndSecrets) {
  const auto with = [](const std::string& second) {
    return loadProvider(
        kLocal, "keys: [{name: a, key_env: KEY1, models: [x*], requests_per_second: 0.5}, {" +
                    second + "}]");
  };
  const ClientKey key = with("name: b, key_env: KEY2").value().keys[0];
  EXPECT_EQ(key.requests_per_second, 0.5);
  EXPECT_TRUE(key.allows("xy") && !key.allows("yx"));
  EXPECT_THAT(problemOf(with("name: a, key_env: KEY2")), HasSubstr("repeated name"));
  EXPECT_THAT(problemOf(with("name: b, key_env: KEY1_TOO")),
              AllOf(HasSubstr("the same as"), Not(HasSubstr("secret"))));
  EXPECT_THAT(problemOf(with("name: b, key_env: UNSET")), HasSubstr("not set"));
  EXPECT_THAT(problemOf(loadProvider(kLocal, "keys: []")), HasSubstr("needs 1 to"));
}

} // namespace
} // namespace warmgate::config
