#include <random>

#include <fnmatch.h>
#include <gtest/gtest.h>

#include "config/address.h"
#include "config/base/text.h"
#include "config/base/units.h"
#include "config/config.h"

namespace warmgate::config {
namespace {

using namespace std::chrono_literals;

struct BadText {
  const char* text;
  const char* cause;
};

template <typename Parse>
void expectRefused(Parse parse, std::initializer_list<BadText> cases) {
  for (const BadText& bad : cases) {
    const auto result = parse(bad.text);
    ASSERT_FALSE(result) << bad.text;
    EXPECT_NE(result.error().find(bad.cause), std::string::npos) << result.error();
    EXPECT_EQ(result.error().find("secret"), std::string::npos) << result.error();
  }
}

TEST(Units, ReadsDurations) {
  const std::pair<const char*, Duration> cases[] = {
      {"300ms", 300ms}, {"1.5s", 1500ms},  {"30 s", 30s}, {"10m", 10min},
      {"2H", 2h},       {"90d", 90 * 24h}, {"0", 0s},     {"0.29s", 290ms}};
  for (const auto& [text, duration] : cases) {
    EXPECT_EQ(parseDuration(text).value(), duration) << text;
  }
  expectRefused(parseDuration, {{"30", "write 30s"},
                                {"", "not a duration"},
                                {"-1s", "not a duration"},
                                {"1,5s", "not a duration"},
                                {"1m30s", "not a duration"},
                                {"1e3s", "not a duration"},
                                {"infs", "not a duration"},
                                {"99999999999999999999d", "too long"}});
}

TEST(Units, ReadsSizes) {
  const std::pair<const char*, size_t> cases[] = {{"4096", 4096},       {"64KiB", 65536},
                                                  {"64MB", 64'000'000}, {"1.5 gib", 3 * kGiB / 2},
                                                  {"64Mi", 64 * kMiB},  {"1B", 1}};
  for (const auto& [text, size] : cases) {
    EXPECT_EQ(parseSize(text).value(), size) << text;
  }
  expectRefused(parseSize, {{"64M", "MiB"},
                            {"-1", "not a size"},
                            {"65.536", "whole number"},
                            {"99999999TiB", "too large"}});
}

TEST(Units, DescribesForPeople) {
  const std::pair<Duration, const char*> cases[] = {
      {0us, "0 us"},        {850us, "850 us"}, {12345us, "12.3 ms"}, {1200ms, "1.20 s"},
      {999999us, "1.00 s"}, {10min, "10 min"}, {90 * 24h, "90 d"},   {-5ms, "-5 ms"}};
  for (const auto& [duration, text] : cases) {
    EXPECT_EQ(describeDuration(duration), text);
  }
  EXPECT_EQ(describeSize(512), "512 B");
  EXPECT_EQ(describeSize(1536), "1.50 KiB");
  EXPECT_EQ(describeSize(64 * kMiB), "64 MiB");
}

TEST(Address, ReadsHostAndPort) {
  for (const char* text : {"127.0.0.1:8080", "[::1]:0", "gpu_1.internal:65535"}) {
    EXPECT_EQ(parseHostPort(text).value().text(), text);
  }
  EXPECT_EQ(parseHostPort("[::1]:80").value().host, "::1");
  expectRefused(parseHostPort, {{"8080", "HOST:PORT"},
                                {"[::1]", "HOST:PORT"},
                                {":8080", "host is missing"},
                                {"::1:8080", "brackets"},
                                {"[::g]:80", "not an IPv6 address"},
                                {"[:80", "not an IPv6 address"},
                                {"010.0.0.1:80", "not an IPv4 address"},
                                {"a b:80", "not a host name"},
                                {"a:65536", "port"},
                                {"a:", "port"},
                                {"http://a:80", "no scheme"}});
}

TEST(Address, KnowsLoopback) {
  for (const char* host : {"127.0.0.1", "127.9.0.1", "::1", "localhost"}) {
    EXPECT_TRUE(HostPort{host}.isLoopback()) << host;
  }
  for (const char* host : {"0.0.0.0", "::", "192.0.2.127", "127.example"}) {
    EXPECT_FALSE(HostPort{host}.isLoopback()) << host;
  }
}

TEST(Url, ResolvesEveryAddressForm) {
  struct Form {
    const char* url;
    const char* models;
    const char* props;
  };
  const Form forms[] = {
      {"http://[::1]:9100", "http://[::1]:9100/v1/models?x=1", "/props"},
      {"HTTP://Host/", "http://host/v1/models?x=1", "/props"},
      {"http://a:1/v1", "http://a:1/v1/models?x=1", "/props"},
      {"http://a:1/v1/", "http://a:1/v1/models?x=1", "/props"},
      {"http://a:1/team/v4", "http://a:1/team/v4/models?x=1", "/team/props"},
      {"http://a:1/v1beta/openai", "http://a:1/v1beta/openai/models?x=1", "/props"},
      {"http://a:1/v2/gpu/v1", "http://a:1/v2/gpu/v1/models?x=1", "/v2/gpu/props"},
      {"http://a:1/v100-pool", "http://a:1/v100-pool/v1/models?x=1", "/v100-pool/props"},
  };
  for (const Form& form : forms) {
    const Url url = parseUrl(form.url).value();
    EXPECT_EQ(url.origin() + url.apiTarget("/v1/models?x=1"), form.models);
    EXPECT_EQ(url.rootTarget("/props"), form.props);
  }
  EXPECT_EQ(parseUrl("http://[::1]").value().address.text(), "[::1]:80");
  EXPECT_EQ(parseUrl("http://a/v4").value().apiTarget("/v10/x"), "/v4/v10/x");
}

TEST(Url, RefusesWithoutRepeatingSecrets) {
  expectRefused(parseUrl, {{"localhost:8000", "start it with http://"},
                           {"user:secret@a", "credentials"},
                           {"https://user:secret@a", "credentials"},
                           {"http://user:secret", "port"},
                           {"http://a/v1?key=secret", "query"},
                           {"http://a#secret", "fragment"},

                           {"ftp://a", "scheme"},
                           {"http://", "host is missing"},
                           {"http://a:0", "cannot be 0"},
                           {"http://a/x\r\nsecret: 1", "percent-encoded"},
                           {"http://a/v1/chat/completions", "remove /chat/completions"}});
}

TEST(Route, GlobAgreesWithFnmatch) {
  std::mt19937 random(1);
  const auto draw = [&random](std::string_view alphabet) {
    std::string text(random() % 8, ' ');
    for (char& c : text) {
      c = alphabet[random() % alphabet.size()];
    }
    return text;
  };
  for (int i = 0; i < 20'000; ++i) {
    const Route route{.model = draw("ab/**?")};
    const std::string model = draw("aab/*");
    ASSERT_EQ(route.matches(model), fnmatch(route.model.c_str(), model.c_str(), 0) == 0)
        << route.model << " on " << model;
  }
}

TEST(Route, QuestionMarkIsOneCharacter) {
  EXPECT_TRUE(Route{.model = "?-7b"}.matches("é-7b"));
  EXPECT_FALSE(Route{.model = "*??7b"}.matches("é7b"));
}

TEST(Route, FirstMatchWins) {
  const Config config{.routes = {{.model = "a-1"}, {.model = "a-*"}, {.model = "a-2"}}};
  EXPECT_EQ(config.findRoute("a-1"), &config.routes[0]);
  EXPECT_EQ(config.findRoute("a-2"), &config.routes[1]);
  EXPECT_EQ(config.findRoute("A-1"), nullptr);
}

TEST(Text, PrintableKeepsOnlyHarmlessUtf8) {
  EXPECT_EQ(printable("é模😀"), "é模😀");
  EXPECT_EQ(printable("\x1b[0m\n\xc2\x9b"), R"(\x1b[0m\x0a\xc2\x9b)");
  EXPECT_EQ(printable("\xed\xa0\x80\xe0\x80\x80\xe6"), R"(\xed\xa0\x80\xe0\x80\x80\xe6)");
}

} // namespace
} // namespace warmgate::config
